// A WGSL compiler may assume that no float is NaN, so tests for it read bits.

#include "Expressions.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::nn::kernel::wgsl {

/// `type`, with elements of `element`.
static std::string spellWith(Type type, StringRef element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? llvm::formatv("vec{0}<{1}>", vector.getNumElements(), element)
                      .str()
                : element.str();
}

std::string spell(Type type) {
  Type element = getElementTypeOrSelf(type);
  StringRef name = element.isInteger(1)                         ? "bool"
                   : element.isInteger(32) || element.isIndex() ? "i32"
                   : element.isF32()                            ? "f32"
                   : element.isF16()                            ? "f16"
                                                                : "";
  return name.empty() ? "" : spellWith(type, name);
}

static std::string spellNumber(Attribute number) {
  if (auto integer = dyn_cast<IntegerAttr>(number)) {
    if (integer.getType().isInteger(1))
      return integer.getValue().isZero() ? "false" : "true";
    return llvm::formatv("i32({0})", static_cast<int32_t>(integer.getInt()));
  }
  auto real = cast<FloatAttr>(number);
  APFloat value(real.getValue().convertToFloat());
  // A constant expression may not be infinite, and may lose the sign of zero.
  std::string single =
      value.isFinite() && !value.isNegZero()
          ? llvm::formatv("{0:E9}f", double{value.convertToFloat()}).str()
          : llvm::formatv("from_bits({0}u)",
                          value.bitcastToAPInt().getZExtValue())
                .str();
  return real.getType().isF16() ? "f16(" + single + ")" : single;
}

static std::string spellConstant(arith::ConstantOp op) {
  auto elements = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!elements)
    return spellNumber(op.getValue());
  return spell(op.getType()) + "(" +
         llvm::join(
             llvm::map_range(elements.getValues<Attribute>(), spellNumber),
             ",") +
         ")";
}

// In the patterns below, T is the result's type, U is u32 in its
// shape, [x] is x as unsigned, and <x> is whether the float x is NaN.

static StringRef getComparison(arith::CmpIOp op) {
  static constexpr StringLiteral patterns[] = {
      "{0}=={1}", "{0}!={1}", "{0}<{1}",  "{0}<={1}", "{0}>{1}",
      "{0}>={1}", "[0]<[1]",  "[0]<=[1]", "[0]>[1]",  "[0]>=[1]"};
  return patterns[static_cast<size_t>(op.getPredicate())];
}

static StringRef getComparison(arith::CmpFOp op) {
  static constexpr StringLiteral patterns[] = {"T(false)",
                                               "{0}=={1}",
                                               "{0}>{1}",
                                               "{0}>={1}",
                                               "{0}<{1}",
                                               "{0}<={1}",
                                               "({0}<{1})|({0}>{1})",
                                               "!(<0>|<1>)",
                                               "({0}=={1})|<0>|<1>",
                                               "({0}>{1})|<0>|<1>",
                                               "({0}>={1})|<0>|<1>",
                                               "({0}<{1})|<0>|<1>",
                                               "({0}<={1})|<0>|<1>",
                                               "({0}!={1})|<0>|<1>",
                                               "<0>|<1>",
                                               "T(true)"};
  return patterns[static_cast<size_t>(op.getPredicate())];
}

static StringRef getLogic(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("arith.extui", "T({0})")
      .Case("arith.extsi", "-T({0})")
      .Case("arith.xori", "{0}!={1}")
      .Default("");
}

static StringRef getArithmetic(StringRef name, unsigned result) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"arith.addi", "arith.addf"}, "{0}+{1}")
      .Cases({"arith.subi", "arith.subf"}, "{0}-{1}")
      .Cases({"arith.muli", "arith.mulf"}, "{0}*{1}")
      .Cases({"arith.divsi", "arith.divf"}, "{0}/{1}")
      .Case("arith.divui", "T([0]/[1])")
      .Case("arith.remui", "T([0]%[1])")
      .Case("arith.negf", "-{0}")
      .Case("arith.andi", "{0}&{1}")
      .Case("arith.ori", "{0}|{1}")
      .Case("arith.xori", "{0}^{1}")
      .Case("arith.shli", "{0}<<[1]")
      .Case("arith.shrsi", "{0}>>[1]")
      .Case("arith.shrui", "T([0]>>[1])")
      .Case("arith.minsi", "min({0},{1})")
      .Case("arith.maxsi", "max({0},{1})")
      .Case("arith.minui", "T(min([0],[1]))")
      .Case("arith.maxui", "T(max([0],[1]))")
      .Case("arith.minimumf", "select(min({0},{1}),{0}+{1},<0>|<1>)")
      .Case("arith.maximumf", "select(max({0},{1}),{0}+{1},<0>|<1>)")
      .Case("arith.minnumf", "select(select(min({0},{1}),{0},<1>),{1},<0>)")
      .Case("arith.maxnumf", "select(select(max({0},{1}),{0},<1>),{1},<0>)")
      .Case("arith.addui_extended", result ? "U({0}+{1})<[0]" : "{0}+{1}")
      .Case("arith.mului_extended",
            result ? "T(high_word([0],[1]))" : "{0}*{1}")
      .Case("arith.select", "select({2},{1},{0})")
      .Case("arith.bitcast", "bitcast<T>({0})")
      .Cases({"arith.index_cast", "arith.index_castui", "arith.sitofp",
              "arith.fptosi", "arith.extf", "arith.truncf", "vector.broadcast"},
             "T({0})")
      .Case("arith.uitofp", "T([0])")
      .Case("arith.fptoui", "T(U({0}))")
      .Cases({"math.absf", "math.absi"}, "abs({0})")
      .Case("math.ceil", "ceil({0})")
      .Case("math.floor", "floor({0})")
      .Case("math.roundeven", "round({0})")
      .Case("math.round",
            "trunc({0})+select(T(0),sign({0}),abs({0}-trunc({0}))>=T(.5))")
      .Case("math.exp", "exp({0})")
      .Case("math.powf", "pow({0},{1})")
      .Case("math.log", "log({0})")
      .Case("math.log2", "log2({0})")
      .Case("math.log10", "log2({0})*.30102999566")
      .Case("math.sqrt", "sqrt({0})")
      .Case("math.rsqrt", "inverseSqrt({0})")
      .Cases({"math.fma", "vector.fma"}, "fma({0},{1},{2})")
      .Case("math.copysign", "bitcast<T>((bitcast<U>({0})&U(0x7fffffff))|("
                             "bitcast<U>({1})&U(0x80000000)))")
      .Case("math.isnan", "<0>")
      .Case("math.isinf", "(bitcast<U>({0})&U(0x7fffffff))==U(0x7f800000)")
      .Case("math.isfinite", "(bitcast<U>({0})&U(0x7fffffff))<U(0x7f800000)")
      .Case("math.ctlz", "countLeadingZeros({0})")
      .Case("math.cttz", "countTrailingZeros({0})")
      .Case("math.ctpop", "countOneBits({0})")
      .Case("ub.poison", "T()")
      .Case("gpu.lane_id", "i32(lane)")
      .Case("gpu.subgroup_id", "i32(subgroup)")
      .Case("gpu.subgroup_size", "i32(lanes)")
      .Case("gpu.shuffle", result ? "true" : "subgroupShuffleXor({0},u32({1}))")
      .Default("");
}

static std::string expandShorthands(StringRef pattern, Type type) {
  std::string text, word = spellWith(type, "u32");
  for (size_t i = 0; i < pattern.size(); ++i) {
    StringRef three = pattern.substr(i, 3);
    bool isOperand = three.size() == 3 && llvm::isDigit(three[1]);
    bool isWord = (i == 0 || !llvm::isAlpha(pattern[i - 1])) &&
                  (three.size() < 2 || !llvm::isAlpha(three[1]));
    std::string operand = isOperand ? std::string{'{', three[1], '}'} : "";
    if (isOperand && three[0] == '[')
      text += word + "(" + operand + ")", i += 2;
    else if (isOperand && three[0] == '<' && three[2] == '>')
      text +=
          llvm::formatv("((bitcast<{0}>({1})&{0}(0x7fffffff))>{0}(0x7f800000))",
                        word, operand),
          i += 2;
    else if (isWord && (three[0] == 'T' || three[0] == 'U'))
      text += three[0] == 'T' ? spell(type) : word;
    else
      text += three[0];
  }
  return text;
}

static std::string spellIndex(OpFoldResult position, int operand) {
  std::optional<int64_t> number = getConstantIntValue(position);
  return number ? "[" + std::to_string(*number) + "]"
                : "[{" + std::to_string(operand) + "}]";
}

static bool hasConstantOperand(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) {
    return matchPattern(operand, m_Constant());
  });
}

/// WGSL may regroup sums, and so drop the rounding of `(x + a) - b`.
static bool couldBeRegrouped(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isF32() &&
         hasConstantOperand(op) &&
         llvm::any_of(op->getUsers(), [](Operation *user) {
           return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                      arith::DivFOp>(user) &&
                  hasConstantOperand(user);
         });
}

std::string getPattern(Operation *op, unsigned result) {
  Type type = op->getResult(result).getType();
  auto readBuiltin = [](StringRef name, gpu::Dimension axis) {
    return ("i32(" + name + "." + gpu::stringifyDimension(axis) + ")").str();
  };
  return TypeSwitch<Operation *, std::string>(op)
      .Case([&](arith::ConstantOp op) { return spellConstant(op); })
      .Case<arith::CmpIOp, arith::CmpFOp>([&](auto op) {
        bool ordersLogic = getElementTypeOrSelf(op.getLhs()).isInteger(1) &&
                           static_cast<int>(op.getPredicate()) > 1;
        return ordersLogic ? "" : expandShorthands(getComparison(op), type);
      })
      .Case([&](gpu::ThreadIdOp op) {
        return readBuiltin("thread", op.getDimension());
      })
      .Case([&](gpu::BlockIdOp op) {
        return readBuiltin("group", op.getDimension());
      })
      .Case([&](gpu::GridDimOp op) {
        return readBuiltin("groups", op.getDimension());
      })
      .Case([&](vector::ExtractOp op) {
        return "{0}" + spellIndex(op.getMixedPosition()[0], 1);
      })
      .Case([&](vector::InsertOp op) {
        auto vector = cast<VectorType>(type);
        std::string lanes =
            vector.getNumElements() == 2 ? "vec2(0,1)" : "vec4(0,1,2,3)";
        std::string index = spellIndex(op.getMixedPosition()[0], 2);
        return llvm::formatv("select({{1},{0}({{0}),{1}=={2}({3}))",
                             spell(type), lanes, spellWith(type, "i32"),
                             StringRef(index).drop_front().drop_back())
            .str();
      })
      .Case([&](vector::FromElementsOp op) {
        std::string text = spell(type) + "(";
        for (unsigned i = 0; i < op.getNumOperands(); ++i)
          text += (i ? ",{" : "{") + std::to_string(i) + "}";
        return text + ")";
      })
      .Default([&](Operation *) {
        StringRef name = op->getName().getStringRef(), pattern;
        bool takesLogic = op->getNumOperands() &&
                          getElementTypeOrSelf(op->getOperand(0)).isInteger(1);
        if (takesLogic)
          pattern = getLogic(name);
        else if (isa<arith::TruncIOp>(op))
          pattern = "([0]&U(1))!=U(0)";
        if (pattern.empty())
          pattern = getArithmetic(name, result);
        // No compiler knows that the last term is zero.
        return expandShorthands(couldBeRegrouped(op)
                                    ? "bitcast<T>(bitcast<U>(" + pattern.str() +
                                          ")|U(groups.x>>31))"
                                    : pattern.str(),
                                type);
      });
}

std::string defineHelpers(StringRef code) {
  std::string text;
  if (code.contains("from_bits("))
    text += "fn from_bits(x:u32)->f32{return bitcast<f32>(x);}\n";
  if (code.contains("high_word("))
    text += "fn high_word(x:u32,y:u32)->u32{\n"
            "let a=x>>16;let b=x&65535;let c=y>>16;let d=y&65535;\n"
            "let middle=a*d+((b*d)>>16);\n"
            "return a*c+(middle>>16)+((b*c+(middle&65535))>>16);}\n";
  return text;
}

} // namespace mlir::nn::kernel::wgsl
