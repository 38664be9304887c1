//===- Support.h - Requirements that many shape rules share ---------------===//

#ifndef NN_LIB_DIALECT_NN_IR_RULES_SUPPORT_H
#define NN_LIB_DIALECT_NN_IR_RULES_SUPPORT_H

#include "nn/Dialect/NN/IR/OpSupport.h"

namespace mlir::nn {

// In each of these, `what` names the operand or attribute for the message.

LogicalResult checkRank(ShapeContext &context, Value tensor, int64_t rank,
                        const Twine &what);
LogicalResult checkElementType(ShapeContext &context, Value tensor,
                               Type expected, const Twine &what);
/// Requires that `axes` are distinct axes of `tensor`.
LogicalResult checkAxes(ShapeContext &context, Value tensor,
                        ArrayRef<int64_t> axes, const Twine &what = "axis");
/// Requires that `order` has as many axes as `tensor`.
LogicalResult checkOrder(ShapeContext &context, Value tensor, OrderAttr order,
                         const Twine &what = "order");
/// Requires that `order` is a permutation of `names`.
LogicalResult checkAxisNames(ShapeContext &context, OrderAttr order,
                             StringRef names, const Twine &what = "order");
LogicalResult checkLength(ShapeContext &context, ArrayRef<int64_t> list,
                          size_t length, const Twine &what);
/// Requires that the optional `tensor` has this shape and element type.
LogicalResult checkOperand(ShapeContext &context, Value tensor,
                           ArrayRef<Extent> shape, Type elementType,
                           const Twine &what);

/// Declares the first `k` of `input` along `axis`, and their indices.
LogicalResult sortRule(ShapeContext &context, Value input, int64_t axis,
                       Extent k);

/// Broadcasts the shapes of `tensors` without their last `dropped` axes.
Shape broadcastShapes(ShapeContext &context, ValueRange tensors,
                      unsigned dropped = 0);

/// Requires that `order` describes `image`, and has N, C and one to three named
/// spatial axes.
LogicalResult checkImageOrder(ShapeContext &context, Value image,
                              OrderAttr order);
LogicalResult checkWindow(ShapeContext &context, const Window &window,
                          size_t spatialRank);
/// The number of positions of `window` along spatial axis `axis` of an input.
Extent countWindows(ShapeContext &context, const Window &window, size_t axis,
                    Extent input, Rounding rounding = Rounding::Floor);
/// The extent that `count` positions of `window` cover, less the padding.
Extent coverWindows(ShapeContext &context, const Window &window, size_t axis,
                    Extent count, int64_t extra = 0);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_IR_RULES_SUPPORT_H
