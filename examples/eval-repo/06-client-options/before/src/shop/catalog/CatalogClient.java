package shop.catalog;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpRequest;
import shop.net.Http;
import shop.net.Options;

public final class CatalogClient {
    private final Http http = new Http(Options.standard().withAttempts(3));
    private final URI base;

    public CatalogClient(URI base) {
        this.base = base;
    }

    public String product(long id) throws IOException, InterruptedException {
        return http.send(HttpRequest.newBuilder(base.resolve("/products/" + id)).GET());
    }
}
