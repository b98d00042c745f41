#include "board.h"
#include "reading.h"

void radio_report(const struct reading *r)
{
    uint8_t packet[10];
    size_t n = reading_encode(r, packet + 1);

    packet[0] = (uint8_t)n;
    board_radio_send(packet, n + 1);
}
