#include "board.h"
#include "reading.h"

#define SLOT_BYTES 32

void flash_log_append(const struct reading *r)
{
    uint8_t slot[SLOT_BYTES] = {0};

    slot[0] = (uint8_t)reading_encode(r, slot + 1);
    board_flash_append(slot, sizeof slot);
}
