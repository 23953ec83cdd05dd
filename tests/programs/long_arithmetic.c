// Carries, double-width products, comparisons that share their flags, and checksums that go bit by bit.
#include <stdint.h>
#include <stdio.h>

#define APART __attribute__((noinline))

APART uint64_t add_limbs(uint64_t *sum, const uint64_t *other, int count) {
    uint64_t carry = 0;
    for (int at = 0; at < count; at++) {
        uint64_t first, overflow = __builtin_add_overflow(sum[at], other[at], &first);
        sum[at] = first + carry;
        carry = overflow + (sum[at] < carry);
    }
    return carry;
}

APART uint64_t borrow(uint64_t a, uint64_t b, uint64_t c) { return c - (a < b) + (b >= c); }
APART uint32_t narrow_borrow(uint8_t a, uint8_t b, uint32_t c) { return c - (a > b) + (c < 7); }

APART uint64_t fold(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    __int128 other = (__int128)(int64_t)a * (int64_t)b;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + 3 * (uint64_t)(other >> 64);
}

APART int order(int64_t a, int64_t b, int *calls) {
    if (a < b) return ++*calls;
    if (a == b) return 0;
    return (uint64_t)a > (uint64_t)b ? -1 : -2;
}

APART uint32_t crc32(const uint8_t *bytes, int count) {
    uint32_t crc = ~0u;
    while (count--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
}

APART uint16_t crc16(const uint8_t *bytes, int count) {
    uint16_t crc = 0;
    while (count--) {
        crc ^= *bytes++ << 8;
        for (int bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
    }
    return crc;
}

int main(void) {
    static const uint64_t edges[] = {0, 1, 7, 255, 1ull << 63, INT64_MAX, 0x9e3779b97f4a7c15, -2, -1};
    int calls = 0;
    for (int i = 0; i < 9; i++)
        for (int j = 0; j < 9; j++) {
            uint64_t a = edges[i], b = edges[j], sum[3] = {a, b, a}, carry = add_limbs(sum, edges + j % 7, 3);
            printf("%lx %lx %lx %lx %x %lx", carry, sum[1], sum[2], borrow(a, b, a ^ b), narrow_borrow(a, b, b), fold(a, b));
            printf(" %d %x %x\n", order(a, b, &calls), crc32((uint8_t *)sum, 24), crc16((uint8_t *)sum, 24));
        }
}
