import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.*;
import java.io.*;
import java.util.List;
import javax.xml.parsers.DocumentBuilderFactory;
import org.xml.sax.InputSource;

/**
 * A JMS application on each broker's own client and protocol.
 *
 * <p>Arguments: artemis|activemq URL COMMAND queue/NAME|topic/NAME FILE. `text` and `bytes` send
 * each line of FILE, and print each message's id. `receive` empties a queue, and prints a line for
 * each message, with tabs: table, operation, transaction, root element (or -) and text. `delete`
 * deletes a queue. `unsubscribe` removes the subscription whose client id and name are FILE's lines.
 * `take` has a reader for each of FILE's lines, which takes that many messages and gives them back.
 */
public class JmsClient {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = arguments[0].equals("artemis")
                ? new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(arguments[1])
                : new org.apache.activemq.ActiveMQConnectionFactory(arguments[1]);
        try (Connection connection = factory.createConnection()) {
            if (arguments[2].equals("delete") || arguments[2].equals("unsubscribe")) {
                var subscription = java.nio.file.Files.readAllLines(java.nio.file.Path.of(arguments[4]));
                remove(connection, arguments[3].split("/", 2)[1], subscription);
                return;
            }
            connection.start();
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            String[] path = arguments[3].split("/", 2);
            Destination destination =
                    path[0].equals("queue") ? session.createQueue(path[1]) : session.createTopic(path[1]);
            if (arguments[2].equals("receive")) {
                receive(session, destination);
            } else if (arguments[2].equals("take")) {
                take(factory, destination, arguments[4]);
            } else {
                send(session, destination, arguments[2].equals("bytes"), arguments[4]);
            }
            session.commit();
        }
    }

    static void remove(Connection connection, String queue, List<String> subscription) throws Exception {
        if (!(connection instanceof org.apache.activemq.ActiveMQConnection classic)) {
            // Artemis keeps a subscription as a queue.
            ((org.apache.activemq.artemis.jms.client.ActiveMQSession) connection.createSession())
                    .getCoreSession()
                    .deleteQueue(subscription.isEmpty() ? queue : String.join(".", subscription));
        } else if (subscription.isEmpty()) {
            classic.destroyDestination(new org.apache.activemq.command.ActiveMQQueue(queue));
        } else {
            classic.setClientID(subscription.get(0));
            classic.createSession().unsubscribe(subscription.get(1));
        }
    }

    static void send(Session session, Destination destination, boolean asBytes, String file)
            throws Exception {
        MessageProducer producer = session.createProducer(destination);
        for (String line : java.nio.file.Files.readAllLines(java.nio.file.Path.of(file))) {
            Message message = asBytes ? session.createBytesMessage() : session.createTextMessage(line);
            if (message instanceof BytesMessage bytes) {
                bytes.writeBytes(line.getBytes(UTF_8));
            }
            producer.send(message);
            System.out.println(message.getJMSMessageID());
        }
    }

    static void take(ConnectionFactory factory, Destination queue, String file) throws Exception {
        if (factory instanceof org.apache.activemq.ActiveMQConnectionFactory classic) {
            classic.getPrefetchPolicy().setAll(0);
        }
        for (String count : java.nio.file.Files.readAllLines(java.nio.file.Path.of(file))) {
            try (Connection connection = factory.createConnection()) {
                connection.start();
                var consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
                for (int left = Integer.parseInt(count); left > 0; left--) {
                    java.util.Objects.requireNonNull(consumer.receive(60_000), "too few messages");
                }
            }
        }
    }

    static void receive(Session session, Destination queue) throws Exception {
        // A message of our own marks the end, so that no timeout has to.
        Message end = session.createMessage();
        end.setBooleanProperty("end", true);
        session.createProducer(queue).send(end);
        session.commit();

        var out = new PrintStream(System.out, true, UTF_8);
        var parser = DocumentBuilderFactory.newInstance().newDocumentBuilder();
        MessageConsumer consumer = session.createConsumer(queue);
        for (Message message; !(message = consumer.receive(60_000)).propertyExists("end"); ) {
            if (message.getJMSDeliveryMode() != DeliveryMode.PERSISTENT) {
                throw new JMSException("not persistent: " + message);
            }
            String text = ((TextMessage) message).getText();
            String root = text.startsWith("<")
                    ? parser.parse(new InputSource(new StringReader(text))).getDocumentElement().getTagName()
                    : "-";
            out.println(String.join("\t", message.getStringProperty("tableName"),
                    message.getStringProperty("operation"), message.getStringProperty("transactionId"),
                    root, text));
        }
    }
}
