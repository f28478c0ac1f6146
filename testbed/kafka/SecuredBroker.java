import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;
import org.apache.kerby.kerberos.kerb.server.KdcConfigKey;
import org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;
import org.jose4j.jwk.JsonWebKeySet;
import org.jose4j.jwk.RsaJsonWebKey;
import org.jose4j.jwk.RsaJwkGenerator;
import org.jose4j.jws.AlgorithmIdentifiers;
import org.jose4j.jws.JsonWebSignature;
import org.jose4j.jwt.JwtClaims;
import org.jose4j.jwt.NumericDate;
import org.jose4j.lang.JoseException;

/**
 * A broker in one JVM with a Kerberos KDC and an OAuth token endpoint. It ends with its parent.
 *
 * <p>The arguments are the broker's properties file, the KDC's port, the endpoint's port, the user
 * and the client secret. The keytabs, krb5.conf and jwks.json go to the working directory.
 */
public final class SecuredBroker {
  public static void main(String[] arguments) throws Exception {
    var parent = ProcessHandle.current().parent().orElseThrow();
    parent.onExit().thenRun(() -> Runtime.getRuntime().halt(0));
    startKdc(Integer.parseInt(arguments[1]), arguments[3]);
    startTokenEndpoint(Integer.parseInt(arguments[2]), arguments[3], arguments[4]);
    kafka.Kafka.main(new String[] {arguments[0]});
  }

  private static void startKdc(int port, String user) throws Exception {
    var kdc = new SimpleKdcServer();
    kdc.setWorkDir(new File(".").getAbsoluteFile());
    kdc.setKdcRealm("TESTBED");
    kdc.setKdcHost("127.0.0.1");
    kdc.setKdcTcpPort(port);
    kdc.setAllowUdp(false);
    kdc.getKdcConfig().setBoolean(KdcConfigKey.PREAUTH_REQUIRED, false);
    kdc.init();
    kdc.start();
    kdc.createAndExportPrincipals(new File("broker.keytab"), "kafka/localhost@TESTBED");
    kdc.createAndExportPrincipals(new File("client.keytab"), user + "@TESTBED");
    Files.writeString(Path.of("krb5.conf"), """
        [libdefaults]
        default_realm = TESTBED
        udp_preference_limit = 1
        dns_lookup_kdc = false
        dns_lookup_realm = false
        dns_canonicalize_hostname = false
        qualify_shortname = ""
        rdns = false
        [realms]
        TESTBED = {
          kdc = 127.0.0.1:%d
        }
        """.formatted(port));
  }

  /** The client's id is the token's audience, and the path's end its lifetime in seconds. */
  private static void startTokenEndpoint(int port, String user, String secret) throws Exception {
    var key = RsaJwkGenerator.generateJwk(2048);
    key.setKeyId("testbed");
    Files.writeString(Path.of("jwks.json"), new JsonWebKeySet(key).toJson());
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    server.createContext("/token/", exchange -> {
      var basic = exchange.getRequestHeaders().getFirst("Authorization").split(" ")[1];
      var client = new String(Base64.getDecoder().decode(basic), UTF_8).split(":");
      if (!client[1].equals(secret)) {
        reply(exchange, 401, "{\"error\":\"invalid_client\"}");
        return;
      }
      long seconds = Long.parseLong(exchange.getRequestURI().getPath().replace("/token/", ""));
      reply(exchange, 200, "{\"access_token\":\"" + token(key, user, client[0], seconds) + "\"}");
    });
    server.start();
  }

  private static String token(RsaJsonWebKey key, String user, String audience, long seconds)
      throws IOException {
    var claims = new JwtClaims();
    claims.setSubject(user);
    claims.setAudience(audience);
    claims.setIssuer("testbed");
    claims.setIssuedAtToNow();
    claims.setExpirationTime(NumericDate.fromSeconds(NumericDate.now().getValue() + seconds));
    var signature = new JsonWebSignature();
    signature.setPayload(claims.toJson());
    signature.setKey(key.getPrivateKey());
    signature.setKeyIdHeaderValue(key.getKeyId());
    signature.setAlgorithmHeaderValue(AlgorithmIdentifiers.RSA_USING_SHA256);
    try {
      return signature.getCompactSerialization();
    } catch (JoseException error) {
      throw new IOException(error);
    }
  }

  private static void reply(HttpExchange exchange, int status, String json) throws IOException {
    exchange.getResponseHeaders().add("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, json.length());
    try (var body = exchange.getResponseBody()) {
      body.write(json.getBytes(UTF_8));
    }
  }

  /** Refuses small segments, and any topic with "forbidden" in its name. */
  public static final class Policy implements CreateTopicPolicy {
    private static final long LEAST_SEGMENT = 50 << 20;

    @Override
    public void validate(RequestMetadata topic) {
      if (topic.topic().contains("forbidden")) {
        throw new PolicyViolationException("ask the platform team for this name");
      }
      var segment = topic.configs().get("segment.bytes");
      if (segment != null && Long.parseLong(segment) < LEAST_SEGMENT) {
        throw new PolicyViolationException("segment.bytes must be at least " + LEAST_SEGMENT);
      }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
  }
}
