package shop.payouts;

public record Iban(String compact) {
    public Iban {
        if (!compact.matches("[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")) {
            throw new IllegalArgumentException("not an IBAN");
        }
    }
}
