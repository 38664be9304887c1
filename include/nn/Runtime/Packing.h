// Puts constant weights into the layouts that `nnk.packed` describes. The
// compiler runs this, or else an artifact as it loads, so it is C.
//
// With panels of 2 and groups of 1, three columns of depth 2 become
//
//   a b c        panel 0: a b  d e
//   d e f   ->   panel 1: c 0  f 0
//
// so that a tile reads its weights from first to last.

#ifndef NN_RUNTIME_PACKING_H
#define NN_RUNTIME_PACKING_H

#include "nn/Runtime/Narrow.h"
#include "nn/Runtime/Recipe.h"

/// One source of a recipe. Positions count elements.
typedef struct StridedSource {
  const uint8_t *data;
  int64_t start, sum, column, depth;
  const int64_t *leading, *window;
} StridedSource;

static inline int64_t lesserOf(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t countParts(int64_t whole, int64_t part) {
  return (whole + part - 1) / part;
}

static inline const int64_t *getLeadingSizes(const Recipe *r) {
  return (const int64_t *)(r + 1);
}

static inline const int64_t *getWindowSizes(const Recipe *r) {
  return getLeadingSizes(r) + r->leadingRank;
}

static inline const int64_t *getSourceWords(const Recipe *r, int64_t index) {
  return getWindowSizes(r) + r->windowRank +
         index * (r->leadingRank + r->windowRank + 4);
}

static inline StridedSource getStridedSource(const Recipe *r, int64_t index,
                                             const char *const *sources) {
  const int64_t *words = getSourceWords(r, index),
                *inner = words + 1 + r->leadingRank;
  StridedSource source = {
      (const uint8_t *)sources[index], words[0],  inner[0], inner[1],
      inner[2 + r->windowRank],        words + 1, inner + 2};
  return source;
}

static inline int64_t countPositions(const int64_t *sizes, int64_t rank) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    count *= sizes[axis];
  return count;
}

static inline int64_t countBatches(const Recipe *r) {
  return countPositions(getLeadingSizes(r), r->leadingRank);
}

static inline int64_t countTaps(const Recipe *r) {
  return countPositions(getWindowSizes(r), r->windowRank);
}

/// Where a tap of a batch starts. Both are row-major positions.
static inline int64_t locateTap(const Recipe *r, const StridedSource *source,
                                int64_t batch, int64_t tap) {
  const int64_t *leading = getLeadingSizes(r), *window = getWindowSizes(r);
  int64_t at = source->start;
  for (int64_t axis = r->leadingRank; axis--; batch /= leading[axis])
    at += batch % leading[axis] * source->leading[axis];
  for (int64_t axis = r->windowRank; axis--; tap /= window[axis])
    at += tap % window[axis] * source->window[axis];
  return at;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

enum { kMostTileDepths = 32 };

/// Copies `depths` depths, from `k`, of the panel whose first column is
/// `first`. Inlined, so that `bytes` and `fractionBits` are constants.
__attribute__((always_inline)) static inline void
packTileAs(const Recipe *r, const StridedSource *source, int64_t at,
           int64_t first, int64_t k, int64_t depths, char *to, int64_t bytes,
           int fractionBits) {
  int64_t places[kMostTileDepths], step = r->sums * r->panel * r->group;
  for (int64_t j = 0, group = 0; j < depths; group += step)
    for (int64_t within = 0; within < r->group; ++within)
      places[j++] = (group + within) * bytes;
  int64_t columns = lesserOf(r->panel, r->columns - first),
          count = lesserOf(depths, r->depth - k), stride = source->depth;
  if (columns < r->panel || count < depths)
    __builtin_memset(to, 0, depths * r->sums * r->panel * bytes);
  int64_t size = fractionBits ? 4 : bytes;
  for (int64_t sum = 0; sum < r->sums; ++sum)
    for (int64_t n = 0; n < columns; ++n) {
      const uint8_t *from =
          source->data + size * (at + sum * source->sum +
                                 (first + n) * source->column + k * stride);
      char *lane = to + (sum * r->panel + n) * r->group * bytes;
      for (int64_t j = 0; j < count; ++j) {
        if (!fractionBits) {
          __builtin_memcpy(lane + places[j], from + j * stride * size, bytes);
          continue;
        }
        float wide;
        __builtin_memcpy(&wide, from + j * stride * size, sizeof wide);
        uint16_t rounded = narrowFloat(wide, fractionBits);
        __builtin_memcpy(lane + places[j], &rounded, sizeof rounded);
      }
    }
}

static inline void packTile(const Recipe *r, const StridedSource *source,
                            int64_t at, int64_t first, int64_t k,
                            int64_t depths, char *to) {
  if (r->fractionBits)
    packTileAs(r, source, at, first, k, depths, to, 2, (int)r->fractionBits);
  else if (r->elementBytes == 1)
    packTileAs(r, source, at, first, k, depths, to, 1, 0);
  else if (r->elementBytes == 2)
    packTileAs(r, source, at, first, k, depths, to, 2, 0);
  else if (r->elementBytes == 4)
    packTileAs(r, source, at, first, k, depths, to, 4, 0);
  else
    packTileAs(r, source, at, first, k, depths, to, 8, 0);
}

static inline void packElements(const Recipe *r, const char *const *sources,
                                char *to) {
  StridedSource source = getStridedSource(r, 0, sources);
  int64_t taps = countTaps(r), panels = countParts(r->columns, r->panel),
          depth = countParts(r->depth, r->group) * r->group,
          depthBytes = r->sums * r->panel * r->elementBytes;
  // Tiles go in the order of the source, a few of its rows at a time.
  bool isByRows = source.column == 1;
  int64_t most = isByRows ? 8 : kMostTileDepths, runs = countParts(depth, most);
  for (int64_t batch = 0, batches = countBatches(r); batch < batches; ++batch)
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t at = locateTap(r, &source, batch, tap);
      for (int64_t outer = 0; outer < (isByRows ? runs : panels); ++outer)
        for (int64_t inner = 0; inner < (isByRows ? panels : runs); ++inner) {
          int64_t panel = isByRows ? inner : outer,
                  k = (isByRows ? outer : inner) * most;
          packTile(r, &source, at, panel * r->panel, k,
                   lesserOf(most, depth - k),
                   to + (((batch * panels + panel) * taps + tap) * depth + k) *
                            depthBytes);
        }
    }
}

//===----------------------------------------------------------------------===//
// Short sums
//===----------------------------------------------------------------------===//

/// The list of the weights that are left out. Words past `capacity` are only
/// counted, and their weights stay where they are.
typedef struct Excess {
  int32_t *words;
  int64_t capacity, count;
} Excess;

/// Takes from `count` steps what each 16-bit lane cannot hold.
static inline void splitRun(int8_t *weights, int64_t stepBytes,
                            int64_t firstStep, int64_t count, Excess *excess) {
  // For each pair of a step: what its positive and negative weights may add.
  uint8_t room[4 * kMostShortSumLanes];
  __builtin_memset(room, 128, stepBytes);
  for (int64_t step = 0; step < count; ++step, weights += stepBytes) {
    // Two weights of a pair that both leave may need an entry each.
    int64_t entries[2] = {0, 0}, lastAt = -1;
    int8_t last = 0;
    for (int64_t i = 0; i < stepBytes; ++i) {
      int8_t weight = weights[i];
      uint8_t *left = &room[(i & ~1) + (weight < 0)];
      if (__builtin_abs(weight) <= *left) {
        *left -= __builtin_abs(weight);
        continue;
      }
      int64_t *entry = &entries[i % 2 && lastAt == i - 1 &&
                                __builtin_abs(last + weight) > 128];
      last = weight;
      lastAt = i;
      bool isNew = !*entry;
      if (isNew) {
        *entry = excess->count + 1;
        excess->count = *entry + stepBytes / 4;
      }
      if (*entry + stepBytes / 4 > excess->capacity)
        continue;
      if (isNew) {
        excess->words[*entry - 1] = (int32_t)(firstStep + step);
        __builtin_memset(excess->words + *entry, 0, stepBytes);
      }
      ((int8_t *)(excess->words + *entry))[i] = weights[i];
      weights[i] = 0;
    }
  }
}

/// `packed` is what `packElements` gave.
static inline void splitShortSums(const Recipe *r, int8_t *packed,
                                  Excess *excess) {
  int64_t panels = countBatches(r) * countParts(r->columns, r->panel),
          depth = countParts(r->depth, 4), steps = countTaps(r) * depth,
          stepBytes = r->sums * r->panel * 4;
  excess->count = panels + 1;
  for (int64_t panel = 0; panel <= panels; ++panel) {
    if (panel < excess->capacity)
      excess->words[panel] = (int32_t)excess->count;
    for (int64_t tap = 0; panel < panels && tap < steps; tap += depth)
      for (int64_t k = 0; k < depth; k += r->run)
        splitRun(packed + (panel * steps + tap + k) * stepBytes, stepBytes,
                 tap + k, lesserOf(r->run, depth - k), excess);
  }
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

/// The integers of one column of a block, a word every `width`.
static inline void packIntegers(const Recipe *r, const StridedSource *values,
                                int64_t at, int64_t count, uint32_t zero,
                                const int64_t *shifts, uint32_t *words,
                                int64_t width) {
  int64_t perWord = 32 / r->bits, bit = at * r->sourceBits,
          stride = values->depth * r->sourceBits;
  uint32_t mask = (1U << r->sourceBits) - 1;
  for (int64_t k = 0; k < r->block; words += width) {
    uint32_t word = 0;
    for (int64_t j = 0; j < perWord; ++j, ++k, bit += stride)
      word |= (k < count ? values->data[bit >> 3] >> (bit & 7) & mask : zero)
              << shifts[j];
    *words = word;
  }
}

/// The sources are the integers, the scales, and any zero points.
static inline void packBlocks(const Recipe *r, const char *const *sources,
                              char *to) {
  bool hasZeros = r->zeroPoint < 0;
  StridedSource parts[kMostSources];
  for (int i = 0; i < kMostSources; ++i)
    parts[i] = getStridedSource(r, i < 2 || hasZeros ? i : 0, sources);
  int64_t width = r->sums * r->panel, taps = countTaps(r), shifts[16],
          header = width * (r->elementBytes + hasZeros),
          bytes = header + width * r->block * r->bits / 8;
  for (int64_t j = 0; j < 32 / r->bits; ++j)
    shifts[j] = j % r->group * (32 / r->group) + j / r->group * r->bits;

  for (int64_t batch = 0, batches = countBatches(r); batch < batches; ++batch)
    for (int64_t first = 0; first < r->columns; first += r->panel)
      for (int64_t tap = 0; tap < taps; ++tap)
        for (int64_t k = 0; k < r->depth; k += r->block, to += bytes) {
          int64_t columns = lesserOf(r->panel, r->columns - first),
                  starts[kMostSources], at[kMostSources];
          if (columns < r->panel)
            __builtin_memset(to, 0, bytes);
          for (int i = 0; i < kMostSources; ++i)
            starts[i] = locateTap(r, &parts[i], batch, tap) +
                        (i ? k / r->sourceBlock : k) * parts[i].depth;
          for (int64_t sum = 0; sum < r->sums; ++sum)
            for (int64_t n = 0; n < columns; ++n) {
              int64_t lane = sum * r->panel + n;
              for (int i = 0; i < kMostSources; ++i)
                at[i] = starts[i] + sum * parts[i].sum +
                        (first + n) * parts[i].column;
              __builtin_memcpy(to + lane * r->elementBytes,
                               parts[1].data + at[1] * r->elementBytes,
                               r->elementBytes);
              uint8_t zero = hasZeros ? parts[2].data[at[2]] : r->zeroPoint;
              if (hasZeros)
                to[width * r->elementBytes + lane] = (char)zero;
              packIntegers(r, &parts[0], at[0], r->depth - k, zero, shifts,
                           (uint32_t *)(to + header) + lane, width);
            }
        }
}

//===----------------------------------------------------------------------===//
// Winograd
//===----------------------------------------------------------------------===//

enum { kBoxLanes = 8 };
/// The same tap or point of neighbouring columns.
typedef double BoxLanes __attribute__((vector_size(8 * kBoxLanes)));

/// One axis of a recipe, with a row of shares for each point.
typedef struct TransformAxis {
  int64_t taps, points, pieces;
  const int64_t *shares;
} TransformAxis;

/// Takes [outer, tap, inner] to [outer, point, inner].
static inline void transformBox(const TransformAxis *axis, int64_t outer,
                                int64_t inner, const BoxLanes *from,
                                BoxLanes *to) {
  for (; outer--; from += axis->taps * inner)
    for (int64_t point = 0; point < axis->points; ++point)
      for (int64_t i = 0; i < inner; ++i) {
        BoxLanes total = {0};
        for (int64_t tap = 0; tap < axis->taps; ++tap) {
          double share;
          __builtin_memcpy(&share, &axis->shares[point * axis->taps + tap],
                           sizeof share);
          total += share * from[tap * inner + i];
        }
        *to++ = total;
      }
}

/// Finds each tap of a piece, or -1 past the kernel's end.
static inline void locatePiece(const Recipe *r, const StridedSource *source,
                               const TransformAxis *axes, int64_t piece,
                               int64_t taps, int64_t *places) {
  for (int64_t i = 0; i < taps; ++i) {
    places[i] = source->start;
    for (int64_t a = r->windowRank, tap = i, rest = piece; a--;) {
      int64_t at = rest % axes[a].pieces * axes[a].taps + tap % axes[a].taps;
      if (at >= getWindowSizes(r)[a]) {
        places[i] = -1;
        break;
      }
      places[i] += at * source->window[a];
      tap /= axes[a].taps;
      rest /= axes[a].pieces;
    }
  }
}

/// Gives [point..., column / panel, piece..., depth, column % panel], of f32.
static inline void packPoints(const Recipe *r, const char *const *sources,
                              float *to) {
  StridedSource source = getStridedSource(r, 0, sources);
  const float *weights = (const float *)source.data;
  TransformAxis axes[kMostTransformedAxes];
  int64_t taps = 1, points = 1, pieces = 1, places[kMostBoxPoints];
  const int64_t *words = getSourceWords(r, 1);
  for (int64_t a = 0; a < r->windowRank; ++a) {
    TransformAxis axis = {words[0], words[1],
                          countParts(getWindowSizes(r)[a], words[0]),
                          words + 2};
    axes[a] = axis;
    words = axis.shares + axis.points * axis.taps;
    taps *= axis.taps;
    points *= axis.points;
    pieces *= axis.pieces;
  }
  int64_t pointStride =
      countParts(r->columns, r->panel) * pieces * r->depth * r->panel;
  BoxLanes boxes[2][kMostBoxPoints];
  for (int64_t first = 0; first < r->columns; first += r->panel)
    for (int64_t piece = 0; piece < pieces; ++piece) {
      locatePiece(r, &source, axes, piece, taps, places);
      for (int64_t k = 0; k < r->depth; ++k, to += r->panel)
        for (int64_t n = 0; n < r->panel; n += kBoxLanes) {
          int64_t lanes = lesserOf(kBoxLanes, r->panel - n),
                  columns = lesserOf(lanes, r->columns - first - n),
                  at = (first + n) * source.column + k * source.depth;
          __builtin_memset(boxes[0], 0, taps * sizeof(BoxLanes));
          for (int64_t tap = 0; tap < taps; ++tap)
            for (int64_t i = 0; places[tap] >= 0 && i < columns; ++i)
              ((double *)&boxes[0][tap])[i] =
                  weights[places[tap] + at + i * source.column];
          for (int64_t a = 0, outer = 1, inner = taps; a < r->windowRank; ++a) {
            inner /= axes[a].taps;
            transformBox(&axes[a], outer, inner, boxes[a % 2], boxes[~a & 1]);
            outer *= axes[a].points;
          }
          const double *box = (const double *)boxes[r->windowRank % 2];
          for (int64_t point = 0; point < points; ++point, box += kBoxLanes)
            for (int64_t i = 0; i < lanes; ++i)
              to[point * pointStride + n + i] = (float)box[i];
        }
    }
}

/// `sources` are the addresses of the constants. Returns the words that
/// `excess` needs, of which it has `r->excessWords`.
static inline int64_t followRecipe(const Recipe *r, const char *const *sources,
                                   char *to, int32_t *excess) {
  Excess list = {excess, r->excessWords, 0};
  if (r->bits)
    packBlocks(r, sources, to);
  else if (r->isWinograd)
    packPoints(r, sources, (float *)to);
  else
    packElements(r, sources, to);
  if (r->run)
    splitShortSums(r, (int8_t *)to, &list);
  return list.count;
}

#endif // NN_RUNTIME_PACKING_H
