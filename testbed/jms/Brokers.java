import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.ha.SharedStoreBackupPolicyConfiguration;
import org.apache.activemq.artemis.core.config.ha.SharedStorePrimaryPolicyConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.core.settings.impl.PageFullMessagePolicy;
import org.apache.activemq.artemis.spi.core.protocol.RemotingConnection;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager2;
import org.apache.activemq.broker.Broker;
import org.apache.activemq.broker.BrokerFilter;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.ProducerBrokerExchange;
import org.apache.activemq.broker.util.TimeStampingBrokerPlugin;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.command.Message;
import org.apache.activemq.command.ProducerInfo;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/**
 * ActiveMQ Artemis and ActiveMQ Classic, in one JVM to save its start. Each admits anonymous
 * clients, and one user with the right password. System properties give the ports, the login and
 * how long an AMQP client may be silent. The user `limited` has that password too, and may not use
 * a source's side queue, Artemis's management or Classic's temporary queues. These properties are
 * optional:
 *
 * <ul>
 *   <li>ROLE: `primary` or `backup`, of two JVMs that share a store.
 *   <li>MEMORY_BYTES: Classic's memory limit, and that of each Artemis address whose name begins
 *       with an address-full policy: `BLOCK.`, `FAIL.` or `DROP.`. One that begins with
 *       `PAGE_DROP.` drops messages once its pages are full.
 *   <li>GLOBAL_BYTES: Artemis blocks every producer once all its addresses together hold this much.
 *   <li>FULL_AT: Classic's memory is full for a moment when the message of this number comes, as
 *       when other destinations are busy.
 *   <li>DEFAULT_EXPIRY, MAX_EXPIRY: milliseconds after which a message expires if it names no time
 *       of its own, and even if it does.
 * </ul>
 */
public class Brokers {
    static final String USER = System.getProperty("JMS_USER");
    static final String PASSWORD = System.getProperty("JMS_PASSWORD");
    static final int IDLE_MILLISECONDS = Integer.getInteger("IDLE_MILLISECONDS");
    static final String ROLE = System.getProperty("ROLE", "");
    static final long MEMORY_BYTES = Long.getLong("MEMORY_BYTES", 128 << 20);
    static final Long GLOBAL_BYTES = Long.getLong("GLOBAL_BYTES");
    static final Long FULL_AT = Long.getLong("FULL_AT");
    static final Long DEFAULT_EXPIRY = Long.getLong("DEFAULT_EXPIRY");
    static final Long MAX_EXPIRY = Long.getLong("MAX_EXPIRY");

    public static void main(String[] arguments) {
        try {
            startArtemis();
            if (ROLE.equals("backup")) {
                // Classic's start returns only when it has the store's lock.
                System.out.println("Both brokers have started to wait");
            }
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
        return user == null || (user.equals(USER) || user.equals("limited")) && PASSWORD.equals(password);
    }

    static boolean allows(String user, String destination) {
        return !"limited".equals(user)
                || !(destination.startsWith("afterimage.source.") || destination.equals("activemq.management"));
    }

    static void startArtemis() throws Exception {
        var configuration = new ConfigurationImpl();
        configuration.setJMXManagementEnabled(false).setJournalType(JournalType.NIO);
        configuration.setJournalDatasync(false).setMaxDiskUsage(-1);
        configuration.addAddressSetting("#", new AddressSettings()
                .setExpiryDelay(DEFAULT_EXPIRY).setMaxExpiryDelay(MAX_EXPIRY)
                .setMaxDeliveryAttempts(-1).setDeadLetterAddress(SimpleString.of("DLQ")));
        if (GLOBAL_BYTES != null) {
            configuration.setGlobalMaxSize(GLOBAL_BYTES);
            configuration.getAddressSettings().get("#").setAddressFullMessagePolicy(AddressFullMessagePolicy.BLOCK);
        }
        configuration.addAddressSetting("feed.#", new AddressSettings().setDefaultMaxConsumers(1));
        for (var policy : AddressFullMessagePolicy.values()) {
            configuration.addAddressSetting(policy + ".#",
                    new AddressSettings().setAddressFullMessagePolicy(policy).setMaxSizeBytes(MEMORY_BYTES));
        }
        configuration.addAddressSetting("PAGE_DROP.#", new AddressSettings()
                .setPageLimitMessages(100L).setPageFullMessagePolicy(PageFullMessagePolicy.DROP));
        if (!ROLE.isEmpty()) {
            configuration.setHAPolicyConfiguration(ROLE.equals("primary")
                    ? new SharedStorePrimaryPolicyConfiguration()
                    : new SharedStoreBackupPolicyConfiguration());
        }
        configuration.addAcceptorConfiguration("plain", "tcp://" + address("ARTEMIS_URL")
                + "?amqpIdleTimeout=" + IDLE_MILLISECONDS);
        configuration.addAcceptorConfiguration("tls", "tcp://" + address("ARTEMIS_TLS_URL")
                + "?sslEnabled=true;keyStorePath=keystore.p12;keyStorePassword=" + PASSWORD);
        var security = new ActiveMQSecurityManager2() {
            public boolean validateUser(String user, String password) {
                return admits(user, password);
            }

            public boolean validateUser(String user, String password, X509Certificate[] certificates) {
                return admits(user, password);
            }

            public boolean validateUserAndRole(String user, String password, Set<Role> roles,
                    CheckType check, String address, RemotingConnection connection) {
                return admits(user, password) && allows(user, address);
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

            @Override
            public void addDestinationInfo(ConnectionContext context, DestinationInfo info) throws Exception {
                if (info.getDestination().isTemporary() && "limited".equals(context.getUserName())) {
                    throw new SecurityException("The user may not make a temporary queue");
                }
                super.addDestinationInfo(context, info);
            }

            @Override
            public void addProducer(ConnectionContext context, ProducerInfo info) throws Exception {
                var destination = info.getDestination();
                if (destination != null && !allows(context.getUserName(), destination.getPhysicalName())) {
                    throw new SecurityException("The user may not write to " + destination);
                }
                super.addProducer(context, info);
            }
        };
        var broker = new BrokerService();
        broker.setUseJmx(false);
        var expiry = new TimeStampingBrokerPlugin();
        expiry.setZeroExpirationOverride(DEFAULT_EXPIRY == null ? 0 : DEFAULT_EXPIRY);
        expiry.setTtlCeiling(MAX_EXPIRY == null ? 0 : MAX_EXPIRY);
        var plugins = new ArrayList<>(List.of(security));
        if (DEFAULT_EXPIRY != null || MAX_EXPIRY != null) {
            plugins.add(expiry);
        }
        if (FULL_AT != null) {
            plugins.add(BriefShortage::new);
        }
        broker.setPlugins(plugins.toArray(BrokerPlugin[]::new));
        ((KahaDBPersistenceAdapter) broker.getPersistenceAdapter()).getLocker().setLockAcquireSleepInterval(500);
        broker.getSystemUsage().getMemoryUsage().setLimit(MEMORY_BYTES);
        String asJms = "?transport.transformer=jms"
                + "&transport.wireFormat.idleTimeout=" + IDLE_MILLISECONDS;
        broker.addConnector("amqp://" + address("ACTIVEMQ_URL") + asJms);
        broker.addConnector("amqp+ssl://" + address("ACTIVEMQ_TLS_URL") + asJms);
        broker.addConnector("tcp://" + address("ACTIVEMQ_OPENWIRE_URL"));
        broker.start();
    }

    /** Fills Classic's memory before one message, and frees it before the next or after 200 ms. */
    static class BriefShortage extends BrokerFilter {
        long messages;
        boolean isFull;

        BriefShortage(Broker next) {
            super(next);
        }

        @Override
        public void send(ProducerBrokerExchange exchange, Message message) throws Exception {
            free();
            if (++messages == FULL_AT) {
                fill();
                CompletableFuture.delayedExecutor(200, TimeUnit.MILLISECONDS).execute(this::free);
            }
            super.send(exchange, message);
        }

        synchronized void fill() {
            getBrokerService().getSystemUsage().getMemoryUsage().increaseUsage(MEMORY_BYTES);
            isFull = true;
        }

        synchronized void free() {
            if (isFull) {
                getBrokerService().getSystemUsage().getMemoryUsage().decreaseUsage(MEMORY_BYTES);
                isFull = false;
            }
        }
    }
}
