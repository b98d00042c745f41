package shop.net;

import java.time.Duration;

public record Options(Duration timeout, int attempts) {
    public static Options standard() {
        return new Options(Duration.ofSeconds(10), 1);
    }

    public Options withTimeout(Duration timeout) {
        return new Options(timeout, attempts);
    }

    public Options withAttempts(int attempts) {
        return new Options(timeout, attempts);
    }
}
