import java.util.Set;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;
import org.apache.activemq.broker.BrokerFilter;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.command.ConnectionInfo;

/**
 * ActiveMQ Artemis and ActiveMQ Classic, in one JVM to save its start. Each admits anonymous
 * clients, and one user with the right password. System properties give the ports, the login and
 * how long an AMQP client may be silent.
 */
public class Brokers {
    static final String USER = System.getProperty("JMS_USER");
    static final String PASSWORD = System.getProperty("JMS_PASSWORD");
    static final int IDLE_MILLISECONDS = Integer.getInteger("IDLE_MILLISECONDS");

    public static void main(String[] arguments) {
        try {
            startArtemis();
            startClassic();
            System.out.println("Both brokers have started");
            Thread.currentThread().join();
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static String address(String listener) {
        return "127.0.0.1:" + System.getProperty(listener);
    }

    static boolean admits(String user, String password) {
        return user == null || user.equals(USER) && PASSWORD.equals(password);
    }

    static void startArtemis() throws Exception {
        var configuration = new ConfigurationImpl();
        configuration.setJMXManagementEnabled(false).setJournalType(JournalType.NIO);
        configuration.setJournalDatasync(false).setMaxDiskUsage(-1);
        configuration.addAddressSetting("#", new AddressSettings()
                .setMaxDeliveryAttempts(-1).setDeadLetterAddress(SimpleString.of("DLQ")));
        configuration.addAddressSetting("feed.#", new AddressSettings().setDefaultMaxConsumers(1));
        configuration.addAcceptorConfiguration("plain", "tcp://" + address("ARTEMIS_URL")
                + "?amqpIdleTimeout=" + IDLE_MILLISECONDS);
        configuration.addAcceptorConfiguration("tls", "tcp://" + address("ARTEMIS_TLS_URL")
                + "?sslEnabled=true;keyStorePath=keystore.p12;keyStorePassword=" + PASSWORD);
        var security = new ActiveMQSecurityManager() {
            public boolean validateUser(String user, String password) {
                return admits(user, password);
            }

            public boolean validateUserAndRole(
                    String user, String password, Set<Role> roles, CheckType check) {
                return admits(user, password);
            }
        };
        new EmbeddedActiveMQ().setConfiguration(configuration).setSecurityManager(security).start();
    }

    static void startClassic() throws Exception {
        System.setProperty("javax.net.ssl.keyStore", "keystore.p12");
        System.setProperty("javax.net.ssl.keyStorePassword", PASSWORD);
        BrokerPlugin security = inner -> new BrokerFilter(inner) {
            @Override
            public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
                if (!admits(info.getUserName(), info.getPassword())) {
                    throw new SecurityException("User name or password is invalid.");
                }
                super.addConnection(context, info);
            }
        };
        var broker = new BrokerService();
        broker.setUseJmx(false);
        broker.setPlugins(new BrokerPlugin[] {security});
        broker.getSystemUsage().getMemoryUsage().setLimit(128 << 20);
        String asJms = "?transport.transformer=jms"
                + "&transport.wireFormat.idleTimeout=" + IDLE_MILLISECONDS;
        broker.addConnector("amqp://" + address("ACTIVEMQ_URL") + asJms);
        broker.addConnector("amqp+ssl://" + address("ACTIVEMQ_TLS_URL") + asJms);
        broker.addConnector("tcp://" + address("ACTIVEMQ_OPENWIRE_URL"));
        broker.start();
    }
}
