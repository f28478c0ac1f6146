import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Prints what Flink or Kafka Connect makes of a file with one message a line.
 *
 * <p>Arguments: {@code FILE connect}, or {@code FILE flink ROW_TYPE HAS_SCHEMAS}. Each result ends
 * with a NUL, since values may hold line breaks.
 */
public class Readers {
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  public static void main(String[] arguments) throws Exception {
    var lines = Files.readAllLines(Path.of(arguments[0]));
    var messages = lines.stream().map(line -> line.getBytes(StandardCharsets.UTF_8)).toList();
    if (arguments[1].equals("flink")) {
      flink(messages, arguments[2], Boolean.parseBoolean(arguments[3]));
    } else {
      connect(messages);
    }
  }

  private static void flink(List<byte[]> messages, String rowType, boolean hasSchemas)
      throws Exception {
    var type = (RowType) LogicalTypeParser.parse(rowType, Readers.class.getClassLoader());
    var dataType = TypeConversions.fromLogicalToDataType(type);
    var produced = TypeInformation.of(RowData.class);
    var reader =
        new DebeziumJsonDeserializationSchema(
            dataType, List.of(), produced, hasSchemas, false, TimestampFormat.ISO_8601);
    reader.open(null);
    var rows = new ArrayList<RowData>();
    for (var message : messages) {
      reader.deserialize(message, new ListCollector<>(rows));
    }
    for (var row : rows) {
      var shown = new StringJoiner("|", row.getRowKind().shortString() + " ", "\0");
      for (int i = 0; i < type.getFieldCount(); i++) {
        shown.add(show(RowData.createFieldGetter(type.getTypeAt(i), i).getFieldOrNull(row)));
      }
      OUT.print(shown);
    }
  }

  private static void connect(List<byte[]> messages) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", "true"), false);
    for (var message : messages) {
      var value = (Struct) converter.toConnectData("topic", message).value();
      value.validate();
      if (value.schema().field("op") == null) {
        OUT.print(value.get("status") + " " + show(value.get("event_count")) + "\0");
      } else {
        var images = show(value.get("before")) + " > " + show(value.get("after"));
        OUT.print(value.get("op") + " " + images + "\0");
      }
    }
  }

  private static String show(Object value) {
    if (value instanceof Struct struct) {
      if ("io.debezium.data.VariableScaleDecimal".equals(struct.schema().name())) {
        var unscaled = new BigInteger(struct.getBytes("value"));
        return show(new BigDecimal(unscaled, struct.getInt32("scale")));
      }
      var cells = struct.schema().fields().stream().map(field -> show(struct.get(field)));
      return String.join("|", cells.toList());
    }
    if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    }
    if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    }
    return value == null ? "NULL" : value.toString();
  }
}
