// The instructions of VNNI, AVX-512 BF16 and AMX that kernels use, as Intel's
// manual defines them. What would fault on the processor traps here.

#include <stdint.h>

typedef int32_t Ints __attribute__((vector_size(64)));
typedef float Floats __attribute__((vector_size(64)));
typedef uint8_t Bytes __attribute__((vector_size(64)));
typedef __bf16 BFloats __attribute__((vector_size(64)));
typedef uint16_t Halves __attribute__((vector_size(64)));

static void require(int holds) {
  if (!holds)
    __builtin_trap();
}

static float widen(uint16_t bits) {
  union {
    uint32_t bits;
    float number;
  } value = {(uint32_t)bits << 16};
  return value.number;
}

Ints emulatedVpdpbusd(Ints sum, Bytes magnitudes, Bytes bytes) {
  for (int i = 0; i < 64; ++i)
    sum[i / 4] += magnitudes[i] * (int8_t)bytes[i];
  return sum;
}

Floats emulatedDpbf16ps(Floats sum, BFloats lhs, BFloats rhs) {
  Halves x = (Halves)lhs, y = (Halves)rhs;
  for (int i = 0; i < 32; ++i)
    sum[i / 2] += widen(x[i]) * widen(y[i]);
  return sum;
}

static struct {
  uint8_t palette, startRow, reserved[14];
  uint16_t bytes[16];
  uint8_t rows[16];
} config;

static union {
  uint8_t bytes[64];
  uint16_t halves[32];
  int32_t ints[16];
  float floats[16];
} tiles[8][16];

void emulatedLdtilecfg(const void *memory) {
  __builtin_memcpy(&config, memory, sizeof config);
  require(config.palette == 1 && config.startRow == 0);
  for (int i = 0; i < 14; ++i)
    require(config.reserved[i] == 0);
  for (int i = 0; i < 16; ++i)
    require(i < 8 ? config.bytes[i] <= 64 && config.rows[i] <= 16 &&
                        !config.bytes[i] == !config.rows[i]
                  : !config.bytes[i] && !config.rows[i]);
}

void emulatedTilerelease(void) { config.palette = 0; }

static void requireTile(int tile) {
  require(config.palette && config.rows[tile] && config.bytes[tile] % 4 == 0);
}

void emulatedTilezero(uint8_t tile) {
  requireTile(tile);
  __builtin_memset(tiles[tile], 0, sizeof tiles[tile]);
}

void emulatedTileloadd64(uint8_t tile, const char *from, int64_t stride) {
  emulatedTilezero(tile);
  for (int row = 0; row < config.rows[tile]; ++row)
    __builtin_memcpy(&tiles[tile][row], from + row * stride,
                     config.bytes[tile]);
}

void emulatedTilestored64(uint8_t tile, char *to, int64_t stride) {
  requireTile(tile);
  for (int row = 0; row < config.rows[tile]; ++row)
    __builtin_memcpy(to + row * stride, &tiles[tile][row], config.bytes[tile]);
}

static void multiply(int sums, int lhs, int rhs, int isFloat) {
  requireTile(sums);
  requireTile(lhs);
  requireTile(rhs);
  require(sums != lhs && sums != rhs && lhs != rhs);
  require(config.rows[sums] == config.rows[lhs] &&
          config.bytes[sums] == config.bytes[rhs] &&
          config.bytes[lhs] == 4 * config.rows[rhs]);
  for (int m = 0; m < config.rows[sums]; ++m)
    for (int k = 0; k < config.rows[rhs]; ++k)
      for (int n = 0; n < config.bytes[sums] / 4; ++n)
        for (int i = 0; i < (isFloat ? 2 : 4); ++i)
          if (isFloat)
            tiles[sums][m].floats[n] += widen(tiles[lhs][m].halves[2 * k + i]) *
                                        widen(tiles[rhs][k].halves[2 * n + i]);
          else
            tiles[sums][m].ints[n] += tiles[lhs][m].bytes[4 * k + i] *
                                      (int8_t)tiles[rhs][k].bytes[4 * n + i];
}

void emulatedTdpbusd(uint8_t sums, uint8_t lhs, uint8_t rhs) {
  multiply(sums, lhs, rhs, 0);
}

void emulatedTdpbf16ps(uint8_t sums, uint8_t lhs, uint8_t rhs) {
  multiply(sums, lhs, rhs, 1);
}
