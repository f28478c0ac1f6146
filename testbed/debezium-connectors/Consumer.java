import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Prints every committed record of the topics that match, as one JSON object a line. What has
 * Confluent's framing is read by Apache Avro, and shown as its schema and its payload.
 *
 * <p>Arguments: BROKERS REGISTRY_URL REGULAR_EXPRESSION
 */
public final class Consumer {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<Integer, Schema> SCHEMAS = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "isolation.level", "read_committed");
    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partitions = consumer.listTopics().values().stream()
          .flatMap(topic -> topic.stream())
          .filter(partition -> partition.topic().matches(arguments[2]))
          .map(partition -> new TopicPartition(partition.topic(), partition.partition()))
          .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          var line = JSON.createObjectNode().put("topic", record.topic()).put("partition", record.partition());
          line.put("key_bytes", record.key() == null ? null : HexFormat.of().formatHex(record.key()));
          line.put("key", show(record.key(), arguments[1])).put("value", show(record.value(), arguments[1]));
          var headers = line.putObject("headers");
          record.headers().forEach(header -> headers.put(header.key(), text(header.value())));
          System.out.writeBytes(JSON.writeValueAsBytes(line));
          System.out.println();
        }
      }
    }
  }

  private static String text(byte[] bytes) {
    return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
  }

  private static String show(byte[] bytes, String registry) throws Exception {
    if (bytes == null || bytes.length == 0 || bytes[0] != 0) {
      return text(bytes);
    }
    int id = ByteBuffer.wrap(bytes).getInt(1);
    if (!SCHEMAS.containsKey(id)) {
      var request = HttpRequest.newBuilder(URI.create(registry + "/schemas/ids/" + id)).build();
      var answer = JSON.readTree(HttpClient.newHttpClient().send(request, BodyHandlers.ofString()).body());
      SCHEMAS.put(id, new Schema.Parser().parse(answer.path("schema").asText(answer.toString())));
    }
    var decoder = DecoderFactory.get().binaryDecoder(bytes, 5, bytes.length - 5, null);
    Object datum = new GenericDatumReader<>(SCHEMAS.get(id)).read(null, decoder);
    if (!decoder.isEnd()) {
      throw new IllegalStateException("bytes follow a record of schema " + id);
    }
    return "{\"schema\":" + SCHEMAS.get(id) + ",\"payload\":" + GenericData.get().toString(datum) + "}";
  }
}
