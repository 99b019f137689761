package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.RedisException;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.ValueListOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.List;
import java.util.function.Supplier;

/**
 * A connection to one sentinel, and the primary that it named. Its methods wait.
 *
 * @param name under which it watches the primary
 */
record Sentinel(StatefulRedisConnection<String, String> connection, String name, Address.Seed primary) {
    /** Connects to a sentinel and asks it. */
    static Sentinel ask(Address address, String name, Supplier<StatefulRedisConnection<String, String>> dial) {
        try {
            StatefulRedisConnection<String, String> connection = dial.get();
            try {
                List<String> answer = hostAndPort(connection, name);
                if (answer.size() != 2) {
                    throw refusal(address, "has a sentinel that watches no such primary; correct sentinel=NAME");
                }
                return new Sentinel(connection, name, seed(answer));
            } catch (RuntimeException e) {
                connection.close();
                throw e;
            }
        } catch (RedisException e) {
            if (Failures.isDenial(e) || Failures.isReply(e, "ERR AUTH")) {
                throw refusal(
                        address,
                        "has a sentinel that refuses the login; sentinels have their own, so check"
                                + " sentinel-password-env or sentinel-password-file, the user and its rights");
            } else if (Failures.isReply(e, "ERR unknown command")) {
                throw refusal(address, "names a host that is no sentinel; list the sentinels, or drop sentinel=NAME");
            }
            throw e;
        }
    }

    /** Says whether it still answers, and names the same primary. A demoted one may take writes for some seconds. */
    boolean confirms() {
        try {
            List<String> answer = hostAndPort(connection, name);
            return answer.size() == 2 && seed(answer).equals(primary);
        } catch (RedisException _) {
            return false;
        }
    }

    void close() {
        var _ = connection.closeAsync();
    }

    private static List<String> hostAndPort(StatefulRedisConnection<String, String> connection, String name) {
        var arguments = new CommandArgs<>(StringCodec.ASCII)
                .add("GET-MASTER-ADDR-BY-NAME")
                .add(name.getBytes(UTF_8));
        return connection.sync().dispatch(CommandType.SENTINEL, new ValueListOutput<>(StringCodec.ASCII), arguments);
    }

    private static Address.Seed seed(List<String> hostAndPort) {
        return new Address.Seed(hostAndPort.getFirst(), Integer.parseInt(hostAndPort.getLast()));
    }

    private static TierMemException refusal(Address address, String problem) {
        return Failures.of(Reason.BAD_INPUT, address, problem);
    }
}
