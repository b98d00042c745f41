package shop.payouts;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import shop.net.Http;
import shop.net.Options;

public final class BankClient {
    private final Http http = new Http(Options.standard());
    private final URI transfers;

    public BankClient(URI base) {
        this.transfers = base.resolve("/v1/transfers");
    }

    /** The bank books one transfer for each request that reaches it. */
    public String transfer(Iban to, long cents) throws IOException, InterruptedException {
        String form = "iban=" + to.compact() + "&cents=" + cents;
        return http.send(HttpRequest.newBuilder(transfers).POST(BodyPublishers.ofString(form)));
    }
}
