//! A function's block: its instructions in order, and then the metadata that is attached to them.

use std::ops::Range;

use firn_schema::SymbolId;

use super::{
    Bitcode,
    codes::{attachment, block, instruction},
    damaged,
    metadata::Numbering,
    operands::{Decoder, WRONG_TYPE},
    require,
    stream::{self, Entry, Fields, Record},
};
use crate::{
    import::{
        body::{
            Block, BlockNumber, FunctionHeader, Instruction, Kind, Local, LocalId, Operand, Parameter, ParsedFunction,
            Value,
        },
        error::Checked,
        lexer::Span,
        outline::MetadataId,
        types::Type,
    },
    ir::NodeFlags,
};

/// About how many bytes an instruction takes.
const INSTRUCTION_BYTES: usize = 5;

/// The numbers in a function's record that its body needs.
#[derive(Clone, Copy)]
pub struct Header {
    pub signature: u64,
    pub convention: u64,
    pub attributes: u64,
    pub personality: Option<u64>,
}

/// A function's block, and where the tables have what was read from its head.
pub struct FunctionBlock<'b> {
    pub block: stream::Block<'b>,
    pub header: Header,
    pub constants: Range<u32>,
    pub numbering: Numbering,
    /// The ids for its location records.
    pub locations: Range<u32>,
}

/// Decodes the instructions of one function.
pub struct FunctionDecoder<'m> {
    pub values: Decoder<'m>,
    pub returned: Type,
    pub numbering: Numbering,
    block_count: u32,
    /// Operand bundles stand before their call.
    pub has_bundle: bool,
    /// Room for the operands of an instruction that has many.
    pub operands: Vec<Operand>,
}

pub fn decode<'m>(bitcode: &'m Bitcode, function: SymbolId, name: &str) -> Checked<ParsedFunction<'m>> {
    let FunctionBlock { block, header, constants, numbering, locations } = &bitcode.functions[&function];
    let (mut reader, mut record) = (block.reader(&bitcode.abbreviations), Record::default());
    let block_count = match (reader.next(&mut record)?, record.code, &record.fields[..]) {
        // Each block has a record, which takes at least two bits.
        (Entry::Record, instruction::BLOCK_COUNT, &[count]) if (1..=4 * block.bytes.len() as u64).contains(&count) => {
            count as u32
        }
        _ => return Err(damaged("a function does not begin with its number of blocks")),
    };
    let mut values = Decoder::new(bitcode);
    let likely_instructions = block.bytes.len() / INSTRUCTION_BYTES;
    values.body.instructions.reserve(likely_instructions);
    values.body.locals.reserve(likely_instructions);
    values.body.operands.reserve(2 * likely_instructions);
    let mut header = decode_header(&mut values, header, name)?;
    values.body.locals.extend((0..block_count).map(|block| local(Type::Label, block)));
    values.enter_function(constants.clone());

    let (returned, numbering) = (header.result.ty, *numbering);
    let mut decoder =
        FunctionDecoder { values, returned, numbering, block_count, has_bundle: false, operands: Vec::new() };
    let (mut locations, mut location) = (locations.clone().map(MetadataId), None);
    loop {
        match (reader.next(&mut record)?, record.code) {
            (Entry::Record, code @ (instruction::LOCATION | instruction::SAME_LOCATION)) => {
                location = if code == instruction::LOCATION { locations.next() } else { location };
                decoder.values.body.instructions.last_mut().into_iter().for_each(|last| last.location = location);
            }
            (Entry::Record, instruction::OPERAND_BUNDLE) => decoder.has_bundle = true,
            (Entry::Record, code @ instruction::DEBUG_VALUE..=instruction::LAST_DEBUG_RECORD) => {
                decoder.debug_record(code, &record.fields)
            }
            (Entry::Record, instruction::BLOCK_ADDRESS_USERS) => {}
            (Entry::Record, code) => {
                let instruction = decoder.instruction(code, Fields(&record.fields))?;
                decoder.append(instruction)?;
            }
            (Entry::Block(inner), _) if inner.id == block::ATTACHMENTS => {
                inner.for_each_record(&bitcode.abbreviations, |record| decoder.attach(&record.fields, &mut header))?;
            }
            (Entry::Block(_), _) => {}
            (Entry::End, _) => break,
        }
    }
    decoder.finish(bitcode.constants.labels.blocks(function))?;
    Ok(ParsedFunction { header, body: decoder.values.body, types: decoder.values.types })
}

fn local(ty: Type, block: BlockNumber) -> Local {
    Local { ty, block: Some(block), first_mention: Span::default() }
}

/// Also makes the parameters the first locals.
fn decode_header(values: &mut Decoder, header: &Header, name: &str) -> Checked<FunctionHeader> {
    let Bitcode { types, attributes: lists, .. } = values.bitcode;
    let signature = types.signature(header.signature)?;
    for &ty in signature.parameters.iter().chain(Some(&signature.result).filter(|&&ty| ty != Type::Void)) {
        values.body.admit(ty, &values.types)?;
    }
    values.body.locals.extend(signature.parameters.iter().map(|&ty| local(ty, 0)));
    values.body.parameter_count = signature.parameters.len();
    let mut result = Parameter::plain(signature.result);
    let mut parameters = Vec::from_iter(signature.parameters.iter().copied().map(Parameter::plain));
    lists.apply(header.attributes, &mut result, &mut parameters)?;
    let mut attributes = lists.of_function(header.attributes)?.clone();
    attributes.complete(name, true, &values.types, result.ty);
    let personality = header.personality.map(|number| values.constant_of(Type::PTR, number)).transpose()?;
    let (name, variadic) = (Span::default(), signature.variadic);
    let convention = super::attributes::convention(header.convention)?;
    Ok(FunctionHeader { name, result, parameters, variadic, convention, attributes, personality, subprogram: None })
}

impl FunctionDecoder<'_> {
    fn block_number(&self, field: u64) -> Checked<BlockNumber> {
        require(field < self.block_count.into(), "a block is missing").map(|()| field as BlockNumber)
    }

    /// Adds the next successor of the current block.
    pub fn successor(&mut self, field: u64) -> Checked<()> {
        self.block_number(field).map(|block| self.values.body.targets.push(block))
    }

    pub fn label(&self, field: u64) -> Checked<Operand> {
        let local = LocalId(self.values.body.parameter_count as u32 + self.block_number(field)?);
        Ok(Operand { ty: Type::Label, value: Value::Local(local) })
    }

    #[inline]
    fn append(&mut self, mut instruction: Instruction) -> Checked<()> {
        let Decoder { body, types, next_value, .. } = &mut self.values;
        let (first, first_successor) = body.blocks.last().map_or((0, 0), |it| (it.instructions.end, it.successors.end));
        if let Kind::Phi | Kind::LandingPad { .. } = instruction.kind {
            let previous = body.instructions[first as usize..].last();
            require(previous.is_none_or(|it| matches!(it.kind, Kind::Phi)), "a `phi` or `landingpad` comes too late")?;
        }
        if instruction.ty != Type::Void {
            body.admit(instruction.ty, types)?;
            instruction.result = Some(LocalId(body.locals.len() as u32));
            body.locals.push(local(instruction.ty, body.blocks.len() as BlockNumber));
            *next_value += 1;
        }
        body.instructions.push(instruction);
        if body.is_terminator(instruction.kind) {
            body.blocks.push(Block {
                instructions: Span::new(first as usize, body.instructions.len()),
                successors: Span::new(first_successor as usize, body.targets.len()),
            });
        }
        Ok(())
    }

    /// Takes pairs of a kind and a node. They follow the number of an instruction, unless they are the function's own.
    fn attach(&mut self, fields: &[u64], header: &mut FunctionHeader) -> Checked<()> {
        let (owner, pairs) = fields.as_rchunks();
        for &[kind, node] in pairs {
            let node = Some(self.numbering.id(node));
            let &[number] = owner else {
                self.values.bitcode.metadata.check_attachment(kind)?;
                header.subprogram = if kind == attachment::DEBUG { node } else { header.subprogram };
                continue;
            };
            let instruction = self.values.body.instructions.get_mut(number as usize);
            let instruction = instruction.ok_or_else(|| damaged("metadata is attached to no instruction"))?;
            match kind {
                attachment::NON_NULL => instruction.flags |= NodeFlags::NON_NULL,
                attachment::RANGE => instruction.range = node,
                attachment::TBAA | attachment::PROFILE => instruction.annotation = node,
                attachment::LOOP => instruction.annotation = instruction.annotation.or(node),
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks what could not be known earlier, and lists the blocks whose addresses are taken.
    fn finish(&mut self, labels: &[BlockNumber]) -> Checked<()> {
        self.values.body.labels = labels.iter().map(|&it| self.block_number(it.into())).collect::<Checked<_>>()?;
        let Decoder { body, forward_uses, .. } = &self.values;
        let ends = body.blocks.last().is_some_and(|last| last.instructions.end as usize == body.instructions.len());
        require(ends && body.blocks.len() == self.block_count as usize, "a function has the wrong number of blocks")?;
        for &(LocalId(local), ty) in forward_uses {
            require(
                body.locals.get(local as usize).ok_or_else(|| damaged("a value is missing"))?.ty == ty,
                WRONG_TYPE,
            )?;
        }
        Ok(())
    }
}
