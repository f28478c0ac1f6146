import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Debezium's embedded engine, tuned for speed. It neither syncs its file nor uses Kafka's
 * transactions, so it promises less than Afterimage does.
 *
 * <p>Arguments: PORT DATABASE SLOT SNAPSHOT_MODE EVENTS FILE_OR_KAFKA_URL
 */
public final class DebeziumPeer {
  private interface Sink {
    void send(List<ChangeEvent<byte[], byte[]>> events, boolean isLast) throws IOException;
  }

  private static long remaining;

  public static void main(String[] arguments) throws IOException {
    remaining = Long.parseLong(arguments[4]);
    Sink sink = arguments[5].startsWith("kafka:") ? kafka(URI.create(arguments[5])) : file(arguments[5]);
    DebeziumEngine.create(JsonByteArray.class)
        .using(properties(arguments[0], arguments[1], arguments[2], arguments[3]))
        .using((succeeded, message, error) -> {
          System.err.println(message + ": " + error);
          Runtime.getRuntime().halt(1);
        })
        .notifying((events, committer) -> {
          remaining -= events.size();
          try {
            sink.send(events, remaining <= 0);
          } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
          }
          if (remaining <= 0) {
            Runtime.getRuntime().halt(0);
          }
          if (!events.isEmpty()) {
            committer.markProcessed(events.get(events.size() - 1));
          }
          committer.markBatchFinished();
        })
        .build()
        .run();
  }

  private static Properties properties(String port, String database, String slot, String snapshot) {
    // A run with no end is one that measures latency.
    int pollMillis = remaining > Integer.MAX_VALUE ? 1 : 10;
    Properties properties = new Properties();
    for (String pair : List.of(
        "name=peer", "topic.prefix=peer",
        "connector.class=io.debezium.connector.postgresql.PostgresConnector", "plugin.name=pgoutput",
        "database.hostname=127.0.0.1", "database.port=" + port, "database.dbname=" + database,
        "database.user=postgres", "database.password=trusted",
        "slot.name=" + slot, "publication.name=" + slot, "snapshot.mode=" + snapshot,
        "offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "converter.schemas.enable=false", "tombstones.on.delete=false", "decimal.handling.mode=string",
        "max.batch.size=2048", "max.queue.size=8192", "poll.interval.ms=" + pollMillis,
        "record.processing.threads=1")) {
      String[] parts = pair.split("=", 2);
      properties.setProperty(parts[0], parts[1]);
    }
    return properties;
  }

  private static Sink file(String path) throws IOException {
    OutputStream file = new BufferedOutputStream(new FileOutputStream(path), 1 << 20);
    return (events, isLast) -> {
      for (var event : events) {
        file.write(event.value());
        file.write('\n');
      }
      file.flush();
    };
  }

  private static Sink kafka(URI url) {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", url.getAuthority(),
        "linger.ms", 20, "batch.size", 512 * 1024, "compression.type", "lz4");
    var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    String topic = url.getPath().substring(1);
    return (events, isLast) -> {
      events.forEach(event -> producer.send(new ProducerRecord<>(topic, event.key(), event.value())));
      if (isLast) {
        producer.flush();
      }
    };
  }
}
