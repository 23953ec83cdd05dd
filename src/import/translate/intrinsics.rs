//! Sends each intrinsic to its translation, and translates those that deal with the machine.

use smallvec::SmallVec;

use super::{Datum, Translator, assembly::Statement};
use crate::{
    import::{
        body::{BinaryOp, Call, Cast, Instruction, Predicate, Value},
        error::{Fault, Result},
        intrinsic::{Intrinsic, Sign, StackRegister},
        types::{Scalar, Type},
    },
    ir::{Access, Attr, Mode, NewNode, NodeId, Op, values::object_size::SizeQuery},
};

impl Translator<'_, '_> {
    pub(super) fn intrinsic(&mut self, instruction: &Instruction, call: &Call, intrinsic: Intrinsic) -> Result<()> {
        let (ty, arguments) = (instruction.ty, self.body.operands(instruction.operands));
        let result = match intrinsic {
            Intrinsic::Ignored => self.zero(ty),
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => {
                let op = if intrinsic == Intrinsic::LifetimeStart { Op::LIFE_START } else { Op::LIFE_END };
                self.lifetime_marker(op, arguments[arguments.len() - 1]);
                return Ok(());
            }
            Intrinsic::Expect => {
                self.expect(instruction.result, arguments[1].unsigned());
                self.operand(arguments[0])
            }
            Intrinsic::Constrained(op) => self.constrained(op, arguments, ty),
            Intrinsic::Coroutine(_) => unreachable!("these are gone once a function is parsed"),
            Intrinsic::AllowCheck => Datum::new(ty, self.graph.boolean(true)),
            Intrinsic::ReadRegister => {
                let address = match arguments[0].value == Value::Bits(StackRegister::Stack as u64) {
                    true => self.effect_with_value(Op::STACK_SAVE, &[], Attr::NONE, Mode::Ptr),
                    false => self.frame_query(Op::FRAME_ADDRESS, 0),
                };
                self.cast(Cast::PtrToInt, &Datum::new(Type::PTR, address), ty)
            }
            Intrinsic::WriteRegister if arguments[0].value == Value::Bits(StackRegister::Stack as u64) => {
                let value = self.operand(arguments[1]);
                let address = self.cast(Cast::IntToPtr, &value, Type::PTR);
                self.effect(Op::STACK_RESTORE, &[address.node()], Attr::NONE);
                return Ok(());
            }
            Intrinsic::WriteRegister => return Err(Fault::new(call.span, "writing to `rbp` is not supported")),
            Intrinsic::TypeId => {
                let symbol = self.named_symbol(arguments[0]);
                if symbol.is_none() && arguments[0].value != Value::Zero {
                    return Err(Fault::new(call.span, "a type must be named by its symbol"));
                }
                Datum::new(
                    ty,
                    self.graph.build(NewNode::new(Op::TYPE_ID, Mode::I32, &[]).attr(Attr { symbol, ..Attr::NONE })),
                )
            }
            Intrinsic::VaStart if !self.header.variadic => {
                return Err(Fault::new(call.span, "`va_start` needs a variadic function"));
            }
            // Not even `double` holds the sum exactly, so it would be rounded twice.
            Intrinsic::Math(function) if function.name() == "fma" && ty.lane() == Some(Scalar::BrainFloat) => {
                return Err(Fault::new(call.span, "`llvm.fma` of `bfloat` is not supported"));
            }
            _ => {
                let operands: SmallVec<[Datum; 4]> = arguments.iter().map(|&argument| self.operand(argument)).collect();
                match intrinsic {
                    Intrinsic::X86(intrinsic) => self.x86_intrinsic(intrinsic, &operands, ty),
                    Intrinsic::Masked(access) => self.masked_access(access, &operands, ty),
                    _ if ty == Type::Void => {
                        self.machine_effect(intrinsic, call, &operands);
                        return Ok(());
                    }
                    _ => self.machine_value(intrinsic, ty, &operands),
                }
            }
        };
        self.define(instruction.result, result);
        Ok(())
    }

    fn immediate(&self, operand: &Datum) -> u64 {
        self.known_bits(operand).unwrap_or(0) as u64
    }

    fn machine_effect(&mut self, intrinsic: Intrinsic, call: &Call, operands: &[Datum]) {
        match intrinsic {
            Intrinsic::Assume => self.assume(operands[0].node()),
            Intrinsic::Trap => self.effect(Op::TRAP, &[], Attr::NONE),
            Intrinsic::DebugTrap => self.effect(Op::TRAP, &[], Attr::bits(1)),
            Intrinsic::Prefetch => {
                self.effect(Op::PREFETCH, &[operands[0].node()], Attr::bits(self.immediate(&operands[2]).min(3)))
            }
            Intrinsic::VaStart => self.effect(Op::VA_START, &[operands[0].node()], Attr::NONE),
            Intrinsic::VaCopy => self.va_copy(operands[0].node(), operands[1].node()),
            Intrinsic::StackRestore => self.effect(Op::STACK_RESTORE, &[operands[0].node()], Attr::NONE),
            Intrinsic::LongJump => self.long_jump(operands[0].node()),
            Intrinsic::InlineMemoryCopy | Intrinsic::InlineMemorySet => self.inline_block(intrinsic, call, operands),
            Intrinsic::SaveRegisters => self.save_registers(),
            _ => self.block_operation(intrinsic, call, operands),
        }
    }

    fn machine_value(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Datum]) -> Datum {
        let node = match intrinsic {
            Intrinsic::Identity => return operands[0].clone(),
            Intrinsic::IsConstant => operands[0].parts.iter().fold(self.graph.boolean(true), |others, &part| {
                let answer = self.graph.build(NewNode::new(Op::IS_CONSTANT, Mode::Bool, &[part]));
                self.graph.combine(Op::AND, others, answer)
            }),
            Intrinsic::ObjectSize => return self.object_size(operands, ty),
            Intrinsic::LoadRelative => self.load_relative(&operands[0], &operands[1]),
            Intrinsic::PointerMask => self.mask_pointer(&operands[0], &operands[1]),
            Intrinsic::StackSave => self.effect_with_value(Op::STACK_SAVE, &[], Attr::NONE, Mode::Ptr),
            Intrinsic::SetJump => self.set_jump(operands[0].node()),
            Intrinsic::FrameAddress => self.frame_query(Op::FRAME_ADDRESS, self.immediate(&operands[0])),
            Intrinsic::ReturnAddress => self.frame_query(Op::RETURN_ADDRESS, self.immediate(&operands[0])),
            Intrinsic::AddressOfReturnAddress | Intrinsic::CallFrameAddress => {
                let frame = self.frame_query(Op::FRAME_ADDRESS, 0);
                self.graph.offset(frame, if intrinsic == Intrinsic::CallFrameAddress { 16 } else { 8 })
            }
            Intrinsic::ThreadPointer => {
                return self.assembled(
                    ty,
                    Statement { template: "movq %fs:0, $0", constraints: "=r", outputs: &[Mode::Ptr], inputs: &[] },
                );
            }
            Intrinsic::CycleCounter => return self.counter("rdtsc", &[], ty),
            Intrinsic::RoundingMode => return self.rounding_mode(),
            _ => return self.computation(intrinsic, ty, operands),
        };
        Datum::new(ty, node)
    }

    /// The answer waits for inlining, which is what shows `_FORTIFY_SOURCE`'s wrappers their objects.
    fn object_size(&mut self, operands: &[Datum], ty: Type) -> Datum {
        let flags = [SizeQuery::LOWER_BOUND, SizeQuery::NULL_IS_UNKNOWN, SizeQuery::DYNAMIC];
        let query = flags.into_iter().zip(&operands[1..]).filter(|(_, wanted)| self.immediate(wanted) != 0);
        let attr = Attr::bits(query.map(|(flag, _)| flag).collect::<SizeQuery>().bits().into());
        let size = self.graph.build(NewNode::new(Op::OBJECT_SIZE, Mode::I64, &[operands[0].node()]).attr(attr));
        self.extend(Sign::Signed, &Datum::new(Type::I64, size), ty)
    }

    fn frame_query(&mut self, op: Op, levels: u64) -> NodeId {
        self.graph.build(NewNode::new(op, Mode::Ptr, &[]).attr(Attr::bits(levels.min(u16::MAX.into()))))
    }

    /// `rbp` cannot be a clobber if it is the frame pointer, so it is saved by making it that.
    fn save_registers(&mut self) {
        let frame = self.frame_query(Op::FRAME_ADDRESS, 0);
        let constraints = "r,~{rbx},~{r12},~{r13},~{r14},~{r15}";
        self.assembled(Type::Void, Statement { template: "", constraints, outputs: &[], inputs: &[frame] });
    }

    /// The sum leaves the table for another object, which an Offset may not.
    fn load_relative(&mut self, table: &Datum, offset: &Datum) -> NodeId {
        let offset = self.extend(Sign::Signed, offset, Type::I64);
        let entry = self.graph.combine(Op::OFFSET, table.node(), offset.node());
        let distance = self.load(Type::I32, entry, 0, Access::aligned(4));
        let (base, distance) =
            (self.cast(Cast::PtrToInt, table, Type::I64), self.extend(Sign::Signed, &distance, Type::I64));
        let target = self.binary(BinaryOp::Add, &base, &distance);
        self.cast(Cast::IntToPtr, &target, Type::PTR).node()
    }

    fn mask_pointer(&mut self, pointer: &Datum, mask: &Datum) -> NodeId {
        let (address, mask) = (self.cast(Cast::PtrToInt, pointer, Type::I64), self.zero_extend(mask, Type::I64));
        let masked = self.binary(BinaryOp::And, &address, &mask);
        self.cast(Cast::IntToPtr, &masked, Type::PTR).node()
    }

    /// `FLT_ROUNDS`, from bits 10 and 11 of the x87 control word.
    fn rounding_mode(&mut self) -> Datum {
        /// C's numbers for the processor's modes (nearest, down, up, to zero), two bits each.
        const MODES: i128 = 0b00_10_11_01;
        let slot = self.graph.local(2, 2);
        self.assembled(
            Type::Void,
            Statement { template: "fnstcw $0", constraints: "=*m,~{memory}", outputs: &[], inputs: &[slot] },
        );
        let word = self.load(Type::int(16), slot, 0, Access::aligned(2));
        let word = self.zero_extend(&word, Type::I32);
        let field = self.binary_with(BinaryOp::LShr, &word, 9);
        let (position, modes) = (self.binary_with(BinaryOp::And, &field, 6), self.integer(Type::I32, MODES));
        let mode = self.binary(BinaryOp::LShr, &modes, &position);
        self.binary_with(BinaryOp::And, &mode, 3)
    }

    /// An intrinsic whose result depends on its operands alone.
    pub(super) fn computation(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Datum]) -> Datum {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        if let Some(result) = self.direct_computation(intrinsic, ty, operands) {
            return result;
        }
        match intrinsic {
            Intrinsic::Abs => {
                let is_negative = self.is_negative(first);
                self.negate_if(&is_negative, first)
            }
            Intrinsic::Extreme(sign, extremum) => self.extreme(sign, extremum, first, last),
            Intrinsic::ByteSwap => self.map_lanes(ty, &[first], |this, lanes| this.swap_bytes(&lanes[0])),
            Intrinsic::BitReverse => self.map_lanes(ty, &[first], |this, lanes| this.reverse_bits(&lanes[0])),
            Intrinsic::PopulationCount => self.map_lanes(ty, &[first], |this, lanes| this.count_ones(&lanes[0])),
            Intrinsic::LeadingZeros | Intrinsic::TrailingZeros => {
                let op = if intrinsic == Intrinsic::LeadingZeros { Op::CLZ } else { Op::CTZ };
                let is_non_zero = self.immediate(last) != 0;
                self.map_lanes(ty, &[first], |this, lanes| this.count_zeros(op, &lanes[0], is_non_zero))
            }
            Intrinsic::FunnelLeft => self.funnel_shift(BinaryOp::Shl, first, &operands[1], last),
            Intrinsic::FunnelRight => self.funnel_shift(BinaryOp::LShr, first, &operands[1], last),
            Intrinsic::WithOverflow(sign, op) => {
                Datum::pair(ty, self.binary(op, first, last), self.overflows(sign, op, first, last))
            }
            Intrinsic::Saturating(sign, op) => self.saturating(sign, op, first, last),
            Intrinsic::ThreeWayCompare(sign) => self.three_way_compare(sign, first, last, ty),
            Intrinsic::FirstSetLane => {
                let is_set = self.compare_with(Predicate::UNEQUAL, first, 0);
                let bits = self.bitcast(&is_set, Type::int(is_set.ty.bits() as u16));
                let index = self.count_zeros(Op::CTZ, &bits, false);
                self.zero_extend(&index, ty)
            }
            Intrinsic::Reduce(reduction) => self.reduce(reduction, operands),
            _ => self.float_computation(intrinsic, ty, operands),
        }
    }
}
