#include "WasmWorkarounds.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;
namespace compiler = mlir::nn::compiler;

void compiler::fenceHalves(Module &module) {
  for (Function &function : module)
    for (Instruction &widened : instructions(function)) {
      if (!isa<FPExtInst>(widened) ||
          !widened.getOperand(0)->getType()->getScalarType()->isHalfTy())
        continue;
      CallInst *fence = IRBuilder<>(widened.getNextNode())
                            .CreateArithmeticFence(&widened, widened.getType());
      widened.replaceAllUsesWith(fence);
      fence->setArgOperand(0, &widened);
    }
}

static bool isWideMask(const Value &value) {
  auto *type = dyn_cast<FixedVectorType>(value.getType());
  return type && type->isIntOrIntVectorTy(1) &&
         is_contained({32U, 64U}, type->getNumElements());
}

bool compiler::hasWideMasks(const Function &function) {
  return any_of(instructions(function), isWideMask);
}

void compiler::splitWideMaskCasts(Function &function) {
  for (Instruction &whole : make_early_inc_range(instructions(function))) {
    auto *type = dyn_cast<llvm::IntegerType>(whole.getType());
    if (!isa<BitCastInst>(whole) || !type || !isWideMask(*whole.getOperand(0)))
      continue;
    IRBuilder<> b(&whole);
    llvm::Value *bits = ConstantInt::get(type, 0);
    for (unsigned first = 0; first < type->getBitWidth(); first += 16) {
      llvm::Value *part = b.CreateShuffleVector(
          whole.getOperand(0), createSequentialMask(first, 16, 0));
      part = b.CreateZExt(b.CreateBitCast(part, b.getInt16Ty()), type);
      bits = b.CreateOr(b.CreateShl(part, first), bits);
    }
    whole.replaceAllUsesWith(bits);
    whole.eraseFromParent();
  }
}
