// The dialect's C API.

#include "nn-c/Dialect.h"

#include "nn/Conversion/Interchange/Interchange.h"
#include "nn/Conversion/NNToLinalg/NNToLinalg.h"
#include "nn/Dialect/NN/Transforms/Pipelines.h"

#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"

using namespace mlir;
using namespace mlir::nn;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(NN, nn, NNDialect)

MlirAttribute nnOrderAttrGet(MlirContext context, MlirStringRef axes) {
  MLIRContext *unwrapped = unwrap(context);
  unwrapped->loadDialect<NNDialect>();
  return wrap(OrderAttr::getChecked(
      [&] { return emitError(UnknownLoc::get(unwrapped)); }, unwrapped,
      unwrap(axes)));
}

bool nnAttributeIsAOrder(MlirAttribute attribute) {
  return isa<OrderAttr>(unwrap(attribute));
}

MlirStringRef nnOrderAttrGetAxes(MlirAttribute order) {
  return wrap(cast<OrderAttr>(unwrap(order)).getAxes());
}

template <typename Options>
static MlirLogicalResult
addPipeline(MlirOpPassManager manager, MlirStringRef text,
            void (*build)(OpPassManager &, const Options &)) {
  Options options;
  if (failed(options.parseFromString(unwrap(text))))
    return mlirLogicalResultFailure();
  build(*unwrap(manager), options);
  return mlirLogicalResultSuccess();
}

MlirLogicalResult nnAddOptimizePipeline(MlirOpPassManager manager,
                                        MlirStringRef options) {
  return addPipeline(manager, options, buildOptimizePipeline);
}

MlirLogicalResult nnAddToLinalgPipeline(MlirOpPassManager manager,
                                        MlirStringRef options) {
  return addPipeline(manager, options, buildToLinalgPipeline);
}

void nnRegisterPasses() { registerTargetFreePasses(); }
