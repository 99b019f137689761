package io.tiermem.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class TenantsTest extends ServerFixture {
    private String tenantOf(String more, String... headers) {
        var response = post(CHAT, HI + more, headers);
        String tenant = model.answer("ok").request().tenant();
        assertThat(response.join().statusCode()).isEqualTo(200);
        return tenant;
    }

    @Test
    void onlyListedKeysAreLetIn() {
        start(Limits.DEFAULT, "first", "second");

        assertThat(get("/v1/models").headers().firstValue("WWW-Authenticate")).hasValue("Bearer");
        assertThat(get("/metrics").statusCode()).isEqualTo(401);
        assertThat(post(CHAT, HI, key("third")).join().statusCode()).isEqualTo(401);
        assertThat(get("/v1/models", key("first")).statusCode()).isEqualTo(200);
        assertThat(get("/v1/models", "Authorization", "bearer  second").statusCode())
                .isEqualTo(200);
        assertThat(get("/health").statusCode()).isEqualTo(200);
    }

    @Test
    void eachKeyAndUserIsATenantWhoseNameHidesThem() {
        start(Limits.DEFAULT);

        List<String> tenants = List.of(
                tenantOf(""),
                tenantOf(",'user':'ann'"),
                tenantOf("", key("ann")),
                tenantOf("", key("secret")),
                tenantOf(",'user':'ann'", key("secret")));

        assertThat(tenants).doesNotHaveDuplicates().noneMatch(name -> name.matches(".*(secret|ann).*"));
        // Stored conversations are found by this name, so it may never change.
        assertThat(tenants.get(3)).isEqualTo("2bb80d537b1da3e38bd30361aa855686");
    }

    @Test
    void madeUpUsersGetNoMoreTurnsOrPlaces() throws Exception {
        start(Limits.DEFAULT);
        model.limitRequests(8, 3);
        List<CompletableFuture<?>> responses = new ArrayList<>();
        for (String key : List.of("greedy", "greedy", "greedy", "modest")) {
            responses.add(post(CHAT, HI + ",'user':'" + responses.size() + "'", key(key)));
            await(() -> model.stats().waiting() == responses.size());
        }

        var refused = post(CHAT, HI + ",'user':'new'", key("greedy")).join();

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().firstValue("Retry-After")).hasValue("1");
        assertThat(model.next().request().group())
                .isNotEqualTo(model.next().request().group());
    }

    @Test
    void otherSitesPagesAreKeptOutUnlessThereAreKeys() throws Exception {
        start(Limits.DEFAULT);
        String rebound = "GET /v1/models HTTP/1.0\r\nHost: site.example\r\nUser-Agent: ";

        assertThat(get("/v1/models", "Origin", "https://localhost.example").statusCode())
                .isEqualTo(403);
        assertThat(get("/v1/models", "Origin", "null").statusCode()).isEqualTo(403);
        assertThat(get("/v1/models", "Origin", "http://localhost:3000").statusCode())
                .isEqualTo(200);
        assertThat(rest(raw(rebound + "Mozilla/5.0\r\n\r\n"))).startsWith("HTTP/1.1 403");
        assertThat(rest(raw(rebound + "curl/8\r\n\r\n"))).startsWith("HTTP/1.1 200");

        server.close();
        start(Limits.DEFAULT, "secret");
        assertThat(rest(raw(rebound + "Mozilla/5.0\r\nAuthorization: Bearer secret\r\n\r\n")))
                .startsWith("HTTP/1.1 200");
    }
}
