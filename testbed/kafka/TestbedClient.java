import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

/**
 * Kafka's own client, driven over standard input and output until the input ends.
 *
 * <p>A request is a line of fields, the first naming a command. The reply is a line "row FIELDS"
 * for each result, then "ok" or "error FIELD". Fields are hexadecimal, or "-" for null, and are
 * separated by single spaces. A command returns only once its effect is visible to other clients.
 */
public final class TestbedClient {
  private static final HexFormat HEX = HexFormat.of();
  private static final Duration TIMEOUT = Duration.ofSeconds(60);
  private static String brokers;
  private static Admin admin;

  public static void main(String[] arguments) throws Exception {
    brokers = arguments[0];
    admin = Admin.create(settings());
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        run(new Request(line));
        System.out.println("ok");
      } catch (Exception error) {
        System.out.println("error " + encode(error));
      }
    }
    System.exit(0);
  }

  private static void run(Request request) throws Exception {
    String command = request.text();
    switch (command) {
      case "list" -> topics().forEach(name -> row(name));
      case "cluster-id" -> row(admin.describeCluster().clusterId().get());
      case "create" -> create(request.text(), request.integer(), request);
      case "create-on" -> createOn(request.text(), request);
      case "grow" -> grow(request.text(), request.integer());
      case "replicas" -> firstPartition(request.text()).replicas().forEach(node -> row(node.id()));
      case "move-leader" -> moveLeader(request.text(), request.integer());
      case "elect-unclean" -> electUnclean(request.text());
      case "grant" -> grant(request.text(), request.text(), request.text(), request.text());
      case "delete" -> delete(request.text());
      case "partitions" -> row(partitions(request.text()).size());
      case "config" -> row(config(request.text(), request.text()));
      case "set-config" -> setConfig(request.text(), request.text(), request.text());
      case "delete-records" -> deleteRecords(request.partition(), Long.parseLong(request.text()));
      case "produce" -> produce(request.partition(), request.text(), request.text(), request);
      case "produce-at" -> produceAt(request.partition(), Long.parseLong(request.text()), request.bytes());
      case "abort-open" -> abortOpen(new TopicPartition(request.text(), 0));
      case "read" -> read(request.text(), request.text());
      case "log-in" -> row(logIn(request));
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
  }

  private static Set<String> topics() throws Exception {
    return new TreeSet<>(admin.listTopics().names().get());
  }

  private static List<TopicPartition> partitions(String topic) throws Exception {
    var description = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
    return description.partitions().stream()
        .map(partition -> new TopicPartition(topic, partition.partition()))
        .toList();
  }

  private static void create(String topic, int partitions, Request request) throws Exception {
    var configs = new HashMap<String, String>();
    while (request.hasMore()) configs.put(request.text(), request.text());
    var definition = new NewTopic(topic, partitions, (short) 1).configs(configs);
    admin.createTopics(List.of(definition)).all().get();
    awaitLeaders(topic, partitions);
  }

  private static void createOn(String topic, Request request) throws Exception {
    var replicas = new ArrayList<Integer>();
    while (request.hasMore()) replicas.add(request.integer());
    admin.createTopics(List.of(new NewTopic(topic, Map.of(0, replicas)))).all().get();
    awaitLeaders(topic, 1);
  }

  private static void grow(String topic, int partitions) throws Exception {
    admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
    awaitLeaders(topic, partitions);
  }

  private static void awaitLeaders(String topic, int partitions) throws Exception {
    await("every partition to have a leader", () -> {
      var ends = new HashMap<TopicPartition, OffsetSpec>();
      partitions(topic).forEach(partition -> ends.put(partition, OffsetSpec.latest()));
      return admin.listOffsets(ends).all().get().size() == partitions;
    });
  }

  private static TopicPartitionInfo firstPartition(String topic) throws Exception {
    return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().get(0);
  }

  private static void moveLeader(String topic, int leader) throws Exception {
    var partition = new TopicPartition(topic, 0);
    await(leader + " to lead " + topic, () -> {
      var now = firstPartition(topic);
      if (now.isr().size() < now.replicas().size()) return false;
      if (now.leader() != null && now.leader().id() == leader) return true;
      var order = now.replicas().stream().map(Node::id)
          .sorted(Comparator.comparing(id -> id != leader)).toList();
      var reordering = Optional.of(new NewPartitionReassignment(order));
      admin.alterPartitionReassignments(Map.of(partition, reordering)).all().get();
      admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).partitions().get();
      return false;
    });
  }

  private static void electUnclean(String topic) throws Exception {
    await("an unclean leader of " + topic, () -> {
      admin.electLeaders(ElectionType.UNCLEAN, Set.of(new TopicPartition(topic, 0))).partitions().get();
      var leader = firstPartition(topic).leader();
      return leader != null && !leader.isEmpty();
    });
    awaitLeaders(topic, 1);
  }

  private static void grant(String user, String type, String name, String operation)
      throws Exception {
    var matching = name.endsWith("*") ? PatternType.PREFIXED : PatternType.LITERAL;
    var acl = new AclBinding(
        new ResourcePattern(ResourceType.valueOf(type), name.replace("*", ""), matching),
        new AccessControlEntry(
            "User:" + user, "*", AclOperation.valueOf(operation), AclPermissionType.ALLOW));
    admin.createAcls(List.of(acl)).all().get();
    await("the ACL", () -> !admin.describeAcls(acl.toFilter()).values().get().isEmpty());
  }

  private static void delete(String topic) throws Exception {
    admin.deleteTopics(List.of(topic)).all().get();
    await("the topic to go", () -> !topics().contains(topic));
  }

  private static String config(String topic, String name) throws Exception {
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    var entry = admin.describeConfigs(List.of(resource)).all().get().get(resource).get(name);
    if (entry == null) throw new IllegalArgumentException("topics have no config " + name);
    return entry.value();
  }

  private static void setConfig(String topic, String name, String value) throws Exception {
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    var change = new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
    admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    await(name + " to read " + value, () -> value.equals(config(topic, name)));
  }

  private static void deleteRecords(TopicPartition partition, long before) throws Exception {
    admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(before))).all().get();
  }

  private static void produce(TopicPartition to, String delivery, String codec, Request request)
      throws Exception {
    boolean transactional = !delivery.equals("plain");
    var settings = settings();
    settings.put("compression.type", codec);
    // Leave it to the topic to refuse a large message.
    settings.put("max.request.size", 32 << 20);
    if (transactional) settings.put("transactional.id", "testbed-" + UUID.randomUUID());
    if (delivery.equals("open")) settings.put("transaction.timeout.ms", 10_000);
    if (delivery.equals("hang")) settings.put("transaction.timeout.ms", 900_000);
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      if (transactional) {
        producer.initTransactions();
        producer.beginTransaction();
      }
      var sent = new ArrayList<Future<RecordMetadata>>();
      while (request.hasMore()) {
        byte[] key = request.bytes();
        byte[] value = request.bytes();
        sent.add(producer.send(new ProducerRecord<>(to.topic(), to.partition(), key, value)));
      }
      // An abort discards what is still buffered, and aborted records must reach the log.
      for (var receipt : sent) row(receipt.get().offset());
      if (delivery.equals("commit")) producer.commitTransaction();
      if (delivery.equals("abort")) producer.abortTransaction();
      // An orderly close would abort it.
      if (List.of("open", "hang").contains(delivery)) producer.close(Duration.ZERO);
    }
    if (transactional) awaitMarkers();
  }

  private static void produceAt(TopicPartition to, long timestamp, byte[] value) throws Exception {
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(settings(), bytes, bytes)) {
      producer.send(new ProducerRecord<>(to.topic(), to.partition(), timestamp, null, value)).get();
    }
  }

  private static void abortOpen(TopicPartition partition) throws Exception {
    var state = admin.describeProducers(List.of(partition)).partitionResult(partition).get();
    for (var producer : state.activeProducers()) {
      if (producer.currentTransactionStartOffset().isEmpty()) continue;
      short epoch = (short) producer.producerEpoch();
      int coordinatorEpoch = producer.coordinatorEpoch().orElse(0);
      var abort = new AbortTransactionSpec(partition, producer.producerId(), epoch, coordinatorEpoch);
      admin.abortTransaction(abort).all().get();
    }
  }

  /** The broker acknowledges a commit before it writes the markers that reveal the records. */
  private static void awaitMarkers() throws Exception {
    var deciding = List.of(TransactionState.PREPARE_COMMIT, TransactionState.PREPARE_ABORT);
    var filter = new ListTransactionsOptions().filterStates(deciding);
    Callable<Set<String>> unmarked = () -> admin.listTransactions(filter).all().get().stream()
        .map(TransactionListing::transactionalId)
        .collect(Collectors.toCollection(HashSet::new));
    var awaited = unmarked.call();
    await("transaction markers", () -> {
      if (!awaited.isEmpty()) awaited.retainAll(unmarked.call());
      return awaited.isEmpty();
    });
  }

  private static void read(String topic, String isolation) throws Exception {
    var partitions = partitions(topic);
    awaitMarkers();
    var settings = settings();
    settings.put("isolation.level", isolation);
    settings.put("fetch.max.wait.ms", 10);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      long deadline = System.nanoTime() + TIMEOUT.toNanos();
      while (partitions.stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
        if (System.nanoTime() > deadline) throw new IllegalStateException("never reached " + ends);
        for (var got : consumer.poll(Duration.ofMillis(20))) {
          row(got.partition(), got.offset(), got.timestamp(), got.key(), got.value());
        }
      }
    }
  }

  private static boolean logIn(Request request) throws Exception {
    var settings = settings();
    while (request.hasMore()) settings.put(request.text(), request.text());
    try (var visitor = Admin.create(settings)) {
      visitor.listTopics().names().get();
      return true;
    } catch (ExecutionException error) {
      if (error.getCause() instanceof SaslAuthenticationException) return false;
      throw error;
    }
  }

  private static Map<String, Object> settings() {
    return new HashMap<>(
        Map.of("bootstrap.servers", brokers, "retry.backoff.ms", 20, "enable.metrics.push", false));
  }

  private static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    while (System.nanoTime() < deadline) {
      try {
        if (condition.call()) return;
      } catch (ExecutionException error) {
        if (!(error.getCause() instanceof RetriableException)) throw error;
      }
      Thread.sleep(10);
    }
    throw new IllegalStateException("timed out waiting for " + what);
  }

  private static void row(Object... fields) {
    var line = new StringBuilder("row");
    for (var field : fields) line.append(' ').append(encode(field));
    System.out.println(line);
  }

  private static String encode(Object field) {
    if (field == null) return "-";
    return HEX.formatHex(field instanceof byte[] bytes ? bytes : field.toString().getBytes(UTF_8));
  }

  private static final class Request {
    private final Iterator<String> fields;

    Request(String line) {
      fields = List.of(line.split(" ", -1)).iterator();
    }

    boolean hasMore() {
      return fields.hasNext();
    }

    byte[] bytes() {
      String field = fields.next();
      return field.equals("-") ? null : HEX.parseHex(field);
    }

    String text() {
      return new String(bytes(), UTF_8);
    }

    int integer() {
      return Integer.parseInt(text());
    }

    TopicPartition partition() {
      return new TopicPartition(text(), integer());
    }
  }
}
