import io.apicurio.registry.utils.converter.AvroConverter;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;
import org.apache.kafka.connect.storage.StringConverter;

/**
 * Runs Debezium's connectors, and does a Kafka Connect worker's part: it converts each record and
 * sends it. A record goes out once in each encoding, to the topic ENCODING.TOPIC, or only in
 * the one that the property testbed.encoding names.
 *
 * <p>A row of the table zz_marker is sent only with that property. Once every connector has seen its
 * Nth such row, all earlier records are in Kafka, and "marker N" is printed.
 *
 * <p>Arguments: BROKERS APICURIO_URL PROPERTIES_FILE...
 */
public final class Capture {
  private record Encoding(String name, Converter key, Converter value) {}

  private final Admin admin;
  private final KafkaProducer<byte[], byte[]> producer;
  private final List<Encoding> encodings;
  private final Set<String> topics = new HashSet<>();
  private final Map<String, Integer> markers = new HashMap<>();

  public static void main(String[] arguments) throws IOException {
    Capture capture = new Capture(arguments[0], arguments[1]);
    List<String> files = List.of(arguments).subList(2, arguments.length);
    files.forEach(file -> capture.markers.put(file, 0));
    for (String file : files) {
      Properties properties = new Properties();
      properties.load(new FileReader(file));
      var engine = DebeziumEngine.create(Connect.class)
          .using(properties)
          .using((succeeded, message, error) -> fail(new Exception(message, error)))
          .notifying((events, committer) -> {
            events.forEach(event -> capture.take(file, properties, event.value()));
            capture.producer.flush();
            for (var event : events) {
              committer.markProcessed(event);
            }
            committer.markBatchFinished();
          })
          .build();
      new Thread(engine).start();
    }
    System.out.println("started");
  }

  private Capture(String brokers, String registry) {
    Map<String, Object> connection = Map.of("bootstrap.servers", brokers);
    admin = Admin.create(connection);
    producer = new KafkaProducer<>(connection, new ByteArraySerializer(), new ByteArraySerializer());
    encodings = List.of(
        encoding("schemas", new JsonConverter(), new JsonConverter(), Map.of("schemas.enable", "true")),
        encoding("bare", new JsonConverter(), new JsonConverter(), Map.of("schemas.enable", "false")),
        encoding("avro", new AvroConverter<>(), new AvroConverter<>(), Map.of(
            "apicurio.registry.url", registry,
            "apicurio.registry.auto-register", "true",
            "apicurio.registry.as-confluent", "true",
            "apicurio.registry.use-id", "contentId",
            "apicurio.registry.headers.enabled", "false")));
  }

  private static Encoding encoding(String name, Converter key, Converter value, Map<String, String> settings) {
    key.configure(settings, true);
    value.configure(settings, false);
    return new Encoding(name, key, value);
  }

  private synchronized void take(String connector, Properties properties, SourceRecord record) {
    String only = properties.getProperty("testbed.encoding");
    boolean isMarker = record.topic().endsWith(".zz_marker");
    try {
      for (Encoding encoding : encodings) {
        if (only == null ? !isMarker : only.equals(encoding.name())) {
          send(properties.containsKey("testbed.strings") ? withStrings(encoding, record) : encoding, record);
        }
      }
    } catch (Exception error) {
      fail(error);
    }
    if (isMarker) {
      int count = markers.merge(connector, 1, Integer::sum);
      producer.flush();
      if (markers.values().stream().allMatch(other -> other >= count)) {
        System.out.println("marker " + count);
      }
    }
  }

  private static Encoding withStrings(Encoding encoding, SourceRecord record) {
    Converter value = record.value() instanceof Struct ? encoding.value() : new StringConverter();
    return new Encoding(encoding.name(), new StringConverter(), value);
  }

  private void send(Encoding encoding, SourceRecord record) throws Exception {
    String topic = encoding.name() + "." + record.topic();
    if (topics.add(topic)) {
      System.out.println("topic " + topic);
      if (!admin.listTopics().names().get().contains(topic)) {
        admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
      }
    }
    var message = new ProducerRecord<>(
        topic,
        convert(encoding.key(), topic, record.keySchema(), record.key()),
        convert(encoding.value(), topic, record.valueSchema(), record.value()));
    var headers = new SimpleHeaderConverter();
    record.headers().forEach(header ->
        message.headers().add(header.key(), headers.fromConnectHeader(topic, header.key(), header.schema(), header.value())));
    producer.send(message, (metadata, error) -> {
      if (error != null) {
        fail(error);
      }
    });
  }

  /** A worker asks the converter even for a null, and JsonConverter spells one out if it has a schema. */
  private static byte[] convert(Converter converter, String topic, Schema schema, Object value) {
    return value != null || converter instanceof JsonConverter ? converter.fromConnectData(topic, schema, value) : null;
  }

  private static void fail(Exception error) {
    error.printStackTrace();
    System.out.println("Debezium has failed");
    Runtime.getRuntime().halt(1);
  }
}
