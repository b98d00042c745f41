#include "reading.h"
#include "board.h"

static size_t put(uint8_t *out, uint32_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        out[i] = (uint8_t)(value >> (8 * i));
    return width;
}

struct reading reading_take(void)
{
    return (struct reading){
        .seconds = board_seconds(),
        .centi_celsius = board_centi_celsius(),
        .humidity_permille = board_humidity_permille(),
        .pascals = board_pascals(),
    };
}

size_t reading_encode(const struct reading *r, uint8_t *out)
{
    size_t n = 0;

    n += put(out + n, r->seconds, 4);
    n += put(out + n, (uint16_t)r->centi_celsius, 2);
    n += put(out + n, r->humidity_permille, 2);
    n += put(out + n, r->pascals, 4);
    return n;
}
