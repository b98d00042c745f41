#pragma once
#include <stddef.h>
#include <stdint.h>

struct reading {
    uint32_t seconds;
    int16_t centi_celsius;
    uint16_t humidity_permille;
};

struct reading reading_take(void);

/* Returns how many bytes it wrote. */
size_t reading_encode(const struct reading *r, uint8_t *out);
