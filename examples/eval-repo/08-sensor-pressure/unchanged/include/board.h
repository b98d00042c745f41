#pragma once
#include <stddef.h>
#include <stdint.h>

uint32_t board_seconds(void);
int16_t board_centi_celsius(void);
uint16_t board_humidity_permille(void);
uint32_t board_pascals(void);
void board_radio_send(const uint8_t *bytes, size_t count);
void board_flash_append(const uint8_t *bytes, size_t count);
