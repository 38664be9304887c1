/* Lowers an nn op to linalg through the C API, and prints the result. */

#include "nn-c/Dialect.h"

#include <stdio.h>

static MlirStringRef text(const char *string) {
  return mlirStringRefCreateFromCString(string);
}

static void print(MlirStringRef part, void *file) {
  fwrite(part.data, 1, part.length, file);
}

int main(void) {
  MlirContext context = mlirContextCreate();
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__nn__(), context);
  /* Ops of dialects that nn does not know are left alone. */
  mlirContextSetAllowUnregisteredDialects(context, true);
  MlirModule module = mlirModuleCreateParse(
      context, text("%x = \"camera.frame\"() : () -> tensor<1x4x4x3xf32>\n"
                    "%y = nn.max_pool %x order = NHWC kernel = [2, 2]\n"
                    "    : (tensor<1x4x4x3xf32>) -> tensor<1x3x3x3xf32>\n"
                    "\"screen.show\"(%y) : (tensor<1x3x3x3xf32>) -> ()"));
  if (mlirModuleIsNull(module))
    return 1;

  MlirOperation top = mlirModuleGetOperation(module);
  MlirOperation pool = mlirOperationGetNextInBlock(
      mlirBlockGetFirstOperation(mlirModuleGetBody(module)));
  MlirAttribute order = mlirOperationGetAttributeByName(pool, text("order"));
  if (nnAttributeIsAOrder(order) &&
      mlirAttributeEqual(order, nnOrderAttrGet(context, text("NHWC")))) {
    print(nnOrderAttrGetAxes(order), stdout);
    puts("");
  }

  nnRegisterPasses();
  MlirPassManager manager = mlirPassManagerCreate(context);
  MlirOpPassManager passes = mlirPassManagerGetAsOpPassManager(manager);
  bool done =
      mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
          passes, text("nn-fold-padding"), print, stderr)) &&
      mlirLogicalResultIsSuccess(nnAddOptimizePipeline(passes, text(""))) &&
      mlirLogicalResultIsSuccess(
          nnAddToLinalgPipeline(passes, text("checks=false"))) &&
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, top));
  if (done)
    mlirOperationPrint(top, print, stdout);

  mlirPassManagerDestroy(manager);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return !done;
}
