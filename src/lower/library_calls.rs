//! Calls libgcc for what the machine cannot do: arithmetic on `f16` and `f128`, and the division and float conversion
//! of 128-bit integers.

use super::lowered;
use crate::editor::Editor;
use crate::ir::{Conversion, Conversion::*, Mode, NodeId, Op, Pass, Relation, State, system};

/// Each call goes where its node was placed.
pub const LOWER_TO_CALLS: Pass =
    Pass::new("lower-to-calls", "Calls libgcc for f16, f128 and 128-bit division", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .needs_placement()
        .only_if(|graph| [Mode::F16, Mode::F128, Mode::I128].into_iter().any(|mode| graph.may_contain_mode(mode)));

fn lower(mut editor: Editor) {
    editor.for_each_value(|editor, node| {
        if let Some(value) = (Library { editor }).lower(node) {
            editor.graph.requires(lowered("library-call"));
            editor.graph.replace(node, value);
        }
    });
}

/// Builds calls at the editor's insertion point.
struct Library<'a, 'w> {
    editor: &'a mut Editor<'w>,
}

fn is_soft(mode: Mode) -> bool {
    matches!(mode, Mode::F16 | Mode::F128)
}

/// What libgcc calls a mode.
fn suffix(mode: Mode) -> &'static str {
    match mode {
        Mode::F16 => "hf",
        Mode::F32 => "sf",
        Mode::F64 => "df",
        Mode::F80 => "xf",
        Mode::F128 => "tf",
        Mode::I128 => "ti",
        Mode::I64 => "di",
        _ => "si",
    }
}

impl Library<'_, '_> {
    fn lower(&mut self, node: NodeId) -> Option<NodeId> {
        let (op, mode) = (self.editor.graph.op(node), self.editor.graph.mode(node));
        let name = match (op, mode) {
            (Op::CONV, _) => return self.conversion(node),
            (Op::CMP, _) => return self.comparison(node),
            (Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FSQRT, Mode::F16) => return Some(self.in_single(node)),
            (Op::FADD, Mode::F128) => "__addtf3",
            (Op::FSUB, Mode::F128) => "__subtf3",
            (Op::FMUL, Mode::F128) => "__multf3",
            (Op::FDIV, Mode::F128) => "__divtf3",
            (Op::FSQRT, Mode::F128) => "sqrtf128",
            (Op::DIV, Mode::I128) => "__divti3",
            (Op::UDIV, Mode::I128) => "__udivti3",
            (Op::REM, Mode::I128) => "__modti3",
            (Op::UREM, Mode::I128) => "__umodti3",
            _ => return None,
        };
        let operands: Vec<NodeId> = self.editor.graph.operands(node).collect();
        Some(self.call(name, &operands, mode))
    }

    fn call(&mut self, name: &str, arguments: &[NodeId], result: Mode) -> NodeId {
        let call = self.editor.append(|graph, memory| graph.call_runtime(memory, name, arguments, &[result]));
        self.editor.graph.new_proj(call, 1, result)
    }

    /// `f32` has more than twice the digits of `f16`, so rounding twice gives the same result as rounding once.
    fn in_single(&mut self, node: NodeId) -> NodeId {
        let operands: Vec<NodeId> =
            self.editor.graph.input_list(node).into_iter().map(|operand| self.resize(operand, Mode::F32)).collect();
        let result = match operands[..] {
            [left, right] => self.editor.graph.combine(self.editor.graph.op(node), left, right),
            _ => self.editor.graph.apply(self.editor.graph.op(node), operands[0]),
        };
        self.resize(result, Mode::F16)
    }

    fn resize(&mut self, value: NodeId, to: Mode) -> NodeId {
        let from = self.editor.graph.mode(value);
        if from == to || !is_soft(from) && !is_soft(to) {
            return self.editor.graph.convert(Resize, value, to);
        }
        if from == Mode::F16 && to != Mode::F32 {
            let single = self.resize(value, Mode::F32);
            return self.resize(single, to);
        }
        let direction = if from < to { "extend" } else { "trunc" };
        self.call(&format!("__{direction}{}{}2", suffix(from), suffix(to)), &[value], to)
    }

    fn conversion(&mut self, conv: NodeId) -> Option<NodeId> {
        let (value, to) = (self.editor.graph.operand(conv, 0), self.editor.graph.mode(conv));
        let modes = [self.editor.graph.mode(value), to];
        if !modes.into_iter().any(|mode| is_soft(mode) || mode == Mode::I128) {
            return None;
        }
        match self.editor.graph.attr(conv).conversion() {
            Resize => Some(self.resize(value, to)),
            conversion @ (SignedToFloat | UnsignedToFloat) => Some(self.integer_to_float(conversion, value, to)),
            conversion @ (FloatToSigned | FloatToUnsigned) => Some(self.float_to_integer(conversion, value, to)),
            _ => None,
        }
    }

    fn integer_to_float(&mut self, conversion: Conversion, value: NodeId, to: Mode) -> NodeId {
        let from = self.editor.graph.mode(value);
        if to == Mode::F16 {
            // An integer that `f32` must round is beyond the range of `f16` anyway.
            let single = self.integer_to_float(conversion, value, Mode::F32);
            return self.resize(single, to);
        }
        if to != Mode::F128 && from != Mode::I128 {
            return self.editor.graph.convert(conversion, value, to);
        }
        let (extension, sign) = if conversion == SignedToFloat { (SignExtend, "") } else { (ZeroExtend, "un") };
        let wide = from.max(Mode::I32);
        let value = self.editor.graph.convert(extension, value, wide);
        self.call(&format!("__float{sign}{}{}", suffix(wide), suffix(to)), &[value], to)
    }

    fn float_to_integer(&mut self, conversion: Conversion, value: NodeId, to: Mode) -> NodeId {
        let from = self.editor.graph.mode(value).max(Mode::F32);
        let value = self.resize(value, from);
        if from != Mode::F128 && to != Mode::I128 {
            return self.editor.graph.convert(conversion, value, to);
        }
        let (sign, wide) = (if conversion == FloatToSigned { "" } else { "uns" }, to.max(Mode::I32));
        let result = self.call(&format!("__fix{sign}{}{}", suffix(from), suffix(wide)), &[value], wide);
        self.editor.graph.convert(Truncate, result, to)
    }

    fn comparison(&mut self, cmp: NodeId) -> Option<NodeId> {
        let (relation, operands) = self.editor.graph.comparison(cmp)?;
        match self.editor.graph.mode(operands.left) {
            Mode::F16 => {
                let (left, right) = (self.resize(operands.left, Mode::F32), self.resize(operands.right, Mode::F32));
                Some(self.editor.graph.compare(relation, left, right))
            }
            Mode::F128 => Some(self.compare_quads(relation, [operands.left, operands.right])),
            _ => None,
        }
    }

    /// Each routine's result stands to zero as its operands stand to each other, and fails its own test for NaN.
    fn compare_quads(&mut self, relation: Relation, operands: [NodeId; 2]) -> NodeId {
        let inverts = relation.contains(Relation::UNORDERED);
        let ordered = if inverts { relation.negated(Mode::F128) } else { relation };
        let (name, test) = match ordered {
            Relation::LESS => ("__lttf2", ordered),
            Relation::LESS_EQUAL => ("__letf2", ordered),
            Relation::GREATER => ("__gttf2", ordered),
            Relation::GREATER_EQUAL => ("__getf2", ordered),
            Relation::EQUAL => ("__eqtf2", ordered),
            Relation::ORDERED => ("__unordtf2", Relation::EQUAL),
            Relation::NOT_EQUAL => {
                let less = self.compare_quads(Relation::LESS, operands);
                let greater = self.compare_quads(Relation::GREATER, operands);
                let differs = self.editor.graph.combine(Op::OR, less, greater);
                return if inverts { self.editor.graph.apply(Op::NOT, differs) } else { differs };
            }
            _ => return self.editor.graph.boolean(inverts),
        };
        let (result, zero) = (self.call(name, &operands, Mode::I32), self.editor.graph.integer(Mode::I32, 0));
        self.editor.graph.compare(if inverts { test.negated(Mode::I32) } else { test }, result, zero)
    }
}
