package shop.rates;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpRequest;
import shop.net.Http;
import shop.net.Options;

public final class RatesClient {
    private final Http http = new Http(Options.standard());
    private final URI base;

    public RatesClient(URI base) {
        this.base = base;
    }

    public String latest() throws IOException, InterruptedException {
        return http.send(HttpRequest.newBuilder(base.resolve("/rates/latest")).GET());
    }
}
