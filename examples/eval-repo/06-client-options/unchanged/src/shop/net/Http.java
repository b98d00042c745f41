package shop.net;

import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public final class Http {
    private final HttpClient client = HttpClient.newHttpClient();
    private final Options options;

    public Http(Options options) {
        this.options = options;
    }

    public String send(HttpRequest.Builder request) throws IOException, InterruptedException {
        HttpRequest built = request.timeout(options.timeout()).build();
        for (int attempt = 1; ; attempt++) {
            try {
                var reply = client.send(built, HttpResponse.BodyHandlers.ofString());
                if (reply.statusCode() >= 300) {
                    throw new IllegalStateException("status " + reply.statusCode());
                }
                return reply.body();
            } catch (IOException lost) {
                if (attempt >= options.attempts()) {
                    throw lost;
                }
                Thread.sleep(200L << attempt);
            }
        }
    }
}
