//! A buffer of instructions whose jumps start short and grow until each reaches its label.

use iced_x86::{Encoder, Instruction};

use crate::x86::form::Condition;

/// Growing one jump can push another out of reach. After this many rounds all that are left grow at once.
const MAX_ROUNDS: usize = 12;

/// Where functions and long loops begin.
const ALIGNMENT: u32 = 16;
/// Processors fetch this many aligned bytes at a time, so a short loop that straddles two such lines may take twice as long.
const LINE: u32 = 64;

/// The no-ops that Intel's manual recommends, by length.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label(pub u32);

/// A place in the code, before the sizes of the elastic parts are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    fixed_bytes: u32,
    elastic_parts: u32,
}

impl Mark {
    /// A place within the instruction that begins here.
    pub fn plus(self, bytes: usize) -> Mark {
        Mark { fixed_bytes: self.fixed_bytes + bytes as u32, ..self }
    }
}

#[derive(Clone, Copy)]
enum Elastic {
    Jump {
        condition: Option<Condition>,
        label: Label,
        is_long: bool,
    },
    /// Puts the address of a label in `rcx`.
    Address {
        label: Label,
    },
    /// Comes before a loop that reaches up to a label.
    Padding {
        end: Label,
    },
    /// Reaches up to a multiple of so many bytes.
    Alignment(u32),
}

pub struct Assembler {
    encoder: Encoder,
    len: u32,
    /// Each with the number of fixed bytes before it.
    elastic: Vec<(u32, Elastic)>,
    labels: Vec<Mark>,
}

/// Turns marks into offsets.
pub struct Offsets {
    /// The total size of the first N elastic parts.
    stretch: Vec<u32>,
    labels: Vec<Mark>,
    /// The alignment of the function that the padding relies on.
    pub align: u32,
    /// The alignment that it needs even if it is optimized for size.
    pub least_align: u32,
}

impl Offsets {
    pub fn of(&self, mark: Mark) -> u32 {
        mark.fixed_bytes + self.stretch[mark.elastic_parts as usize]
    }

    pub fn label(&self, label: Label) -> u32 {
        self.of(self.labels[label.0 as usize])
    }
}

impl Assembler {
    /// An empty buffer whose first labels exist already.
    pub fn new(labels: usize) -> Assembler {
        Assembler { encoder: Encoder::new(64), len: 0, elastic: Vec::new(), labels: vec![Mark::default(); labels] }
    }

    pub fn here(&self) -> Mark {
        Mark { fixed_bytes: self.len, elastic_parts: self.elastic.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.here();
    }

    /// Appends an instruction, and returns its length.
    pub fn encode(&mut self, instruction: &Instruction) -> Result<usize, iced_x86::IcedError> {
        self.encoder.encode(instruction, 0).inspect(|&len| self.len += len as u32)
    }

    /// Where the displacement is in the last instruction.
    pub fn displacement_offset(&self) -> usize {
        self.encoder.get_constant_offsets().displacement_offset()
    }

    /// Appends bytes whose exact form the psABI fixes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.len += bytes.len() as u32;
    }

    pub fn jump(&mut self, condition: Option<Condition>, label: Label) {
        self.elastic.push((self.len, Elastic::Jump { condition, label, is_long: false }));
    }

    /// `lea label(%rip), %rcx`.
    pub fn address_in_rcx(&mut self, label: Label) {
        self.elastic.push((self.len, Elastic::Address { label }));
    }

    /// Aligns the loop that reaches from here to a label.
    pub fn align_loop(&mut self, end: Label) {
        self.elastic.push((self.len, Elastic::Padding { end }));
    }

    /// Aligns what follows, to no more than a line.
    pub fn align(&mut self, bytes: u32) {
        self.elastic.push((self.len, Elastic::Alignment(bytes)));
    }

    pub fn finish(mut self) -> (Vec<u8>, Offsets) {
        let mut offsets = Offsets {
            stretch: vec![0; self.elastic.len() + 1],
            labels: std::mem::take(&mut self.labels),
            align: ALIGNMENT,
            // The lowest bit of a pointer to a C++ member function tells whether that is virtual.
            least_align: 2,
        };
        for round in 0.. {
            self.measure(&mut offsets);
            let mut has_grown = false;
            for (number, (at, part)) in self.elastic.iter_mut().enumerate() {
                if let Elastic::Jump { label, is_long: is_long @ false, .. } = part {
                    let distance = i64::from(offsets.label(*label)) - i64::from(*at + offsets.stretch[number + 1]);
                    *is_long = i8::try_from(distance).is_err() || round == MAX_ROUNDS;
                    has_grown |= *is_long;
                }
            }
            if !has_grown {
                break;
            }
        }
        let fixed = self.encoder.take_buffer();
        let (mut bytes, mut copied) =
            (Vec::with_capacity(fixed.len() + offsets.stretch[self.elastic.len()] as usize), 0);
        for (number, &(at, part)) in self.elastic.iter().enumerate() {
            bytes.extend_from_slice(&fixed[copied..at as usize]);
            copied = at as usize;
            part.write(&mut bytes, at + offsets.stretch[number + 1], &offsets);
        }
        bytes.extend_from_slice(&fixed[copied..]);
        (bytes, offsets)
    }

    fn measure(&self, offsets: &mut Offsets) {
        for (number, &(at, part)) in self.elastic.iter().enumerate() {
            let start = at + offsets.stretch[number];
            let size = match part {
                Elastic::Padding { end } => match self.length_of_loop(number, offsets.labels[end.0 as usize]) {
                    Some(length) => {
                        offsets.align = LINE;
                        if start % LINE + length > LINE { start.next_multiple_of(LINE) - start } else { 0 }
                    }
                    None => start.next_multiple_of(ALIGNMENT) - start,
                },
                Elastic::Alignment(bytes) => {
                    (offsets.align, offsets.least_align) = (offsets.align.max(bytes), offsets.least_align.max(bytes));
                    start.next_multiple_of(bytes) - start
                }
                _ => part.least_size(),
            };
            offsets.stretch[number + 1] = offsets.stretch[number] + size;
        }
    }

    /// The bytes from the padding with this number up to a mark, if they fit a line.
    fn length_of_loop(&self, number: usize, end: Mark) -> Option<u32> {
        let mut parts = self.elastic[number..end.elastic_parts as usize].iter();
        let fits = |length: &u32| *length <= LINE;
        parts.try_fold(end.fixed_bytes - self.elastic[number].0, |length, (_, part)| {
            Some(length + part.least_size()).filter(fits)
        })
    }
}

impl Elastic {
    fn least_size(self) -> u32 {
        match self {
            Elastic::Jump { is_long: false, .. } => 2,
            Elastic::Jump { condition, .. } => 5 + u32::from(condition.is_some()),
            Elastic::Address { .. } => 7,
            Elastic::Padding { .. } | Elastic::Alignment(_) => 0,
        }
    }

    fn write(self, bytes: &mut Vec<u8>, end: u32, offsets: &Offsets) {
        let distance = |label| offsets.label(label).wrapping_sub(end).to_le_bytes();
        match self {
            Elastic::Jump { condition, label, is_long: false } => {
                bytes.extend([condition.map_or(0xeb, |condition| 0x70 + condition as u8), distance(label)[0]]);
            }
            Elastic::Jump { condition: Some(condition), label, .. } => {
                bytes.extend([0x0f, 0x80 + condition as u8].into_iter().chain(distance(label)))
            }
            Elastic::Jump { label, .. } => bytes.extend([0xe9].into_iter().chain(distance(label))),
            Elastic::Address { label } => bytes.extend([0x48, 0x8d, 0x0d].into_iter().chain(distance(label))),
            Elastic::Padding { .. } | Elastic::Alignment(_) => {
                while bytes.len() < end as usize {
                    bytes.extend_from_slice(NOPS[(end as usize - bytes.len()).min(NOPS.len()) - 1]);
                }
            }
        }
    }
}
