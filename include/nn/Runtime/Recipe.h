// An `nnk.packed` as a run of 64-bit words, for Packing.h to follow.

#ifndef NN_RUNTIME_RECIPE_H
#define NN_RUNTIME_RECIPE_H

#include <stdbool.h>
#include <stdint.h>

/// The op's verifier holds it to these.
enum {
  kMostSources = 3,
  kMostShortSumLanes = 1024,
  kMostTransformedAxes = 3,
  kMostBoxPoints = 64,
};

/// After it come the leading sizes and the window's, and each source's start
/// and strides. With `isWinograd`, each axis then has its taps, its points, and
/// the doubles of its matrix.
typedef struct Recipe {
  /// Its own and those after it.
  int64_t words;
  /// In an artifact: offsets into its weights, and into the packed ones.
  int64_t from[kMostSources], to, excessTo;
  int64_t leadingRank, windowRank, sums, columns, depth, panel, group;
  /// Of a packed element, or of a block's scale.
  int64_t elementBytes;
  /// If not 0, f32 is rounded to 16 bits, of which the fraction has these.
  int64_t fractionBits;
  /// If not 0, bytes are split for short sums.
  int64_t run, excessWords;
  /// If not 0, the weights are blocks.
  int64_t bits, block, zeroPoint, sourceBits, sourceBlock;
  int64_t isWinograd;
} Recipe;

#endif // NN_RUNTIME_RECIPE_H
