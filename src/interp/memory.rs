//! Objects of bytes. Each lies alone in the middle of 4 GiB of addresses, which are never used again, so an access out
//! of bounds or after an object's end is noticed.

use hashbrown::HashMap;

use super::{Outcome, Stop, Value, undefined};

/// The most bytes that may exist at once.
const CAPACITY: u64 = 1 << 28;
const MIDDLE: u64 = 1 << 31;

/// A byte, as a [`Value`] has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Byte {
    bits: u8,
    undefined: u8,
    poison: bool,
}

impl Byte {
    pub(super) const UNDEFINED: Byte = Byte { bits: 0, undefined: u8::MAX, poison: false };

    /// The value of up to 16 bytes, the lowest first.
    pub fn join(bytes: &[Byte]) -> Value {
        bytes.iter().rev().fold(Value::default(), |high, &low| high.map(|bits| bits << 8).beside(low.into()))
    }
}

impl From<u8> for Byte {
    fn from(bits: u8) -> Byte {
        Byte { bits, ..Byte::default() }
    }
}

impl From<Value> for Byte {
    fn from(value: Value) -> Byte {
        Byte { bits: value.bits as u8, undefined: value.undefined as u8, poison: value.poison as u8 != 0 }
    }
}

impl From<Byte> for Value {
    fn from(byte: Byte) -> Value {
        Value { bits: byte.bits.into(), undefined: byte.undefined.into(), poison: if byte.poison { 0xff } else { 0 } }
    }
}

/// What may be done with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Variable,
    Constant,
    Heap,
    /// A stack variable that is out of use.
    Dormant,
    /// A variable that another unit defines.
    Foreign,
}

struct Object {
    bytes: Vec<Byte>,
    align: u32,
    kind: Kind,
}

#[derive(Default)]
pub struct Memory {
    objects: HashMap<u32, Object>,
    count: u32,
    used: u64,
}

/// The number of the object that an address is in or near, and the offset from its start.
pub fn split(address: u64) -> (u32, i64) {
    ((address >> 32) as u32, i64::from(address as u32) - MIDDLE as i64)
}

impl Memory {
    /// The address of a new object, whose bytes are undefined. Objects are numbered from 1.
    pub fn allocate(&mut self, size: u64, align: u32, kind: Kind) -> Outcome<u64> {
        self.used = self.used.checked_add(size).filter(|&used| used <= CAPACITY).ok_or(Stop::Limit("memory"))?;
        self.count = self.count.checked_add(1).ok_or(Stop::Limit("objects"))?;
        self.objects.insert(self.count, Object { bytes: vec![Byte::UNDEFINED; size as usize], align, kind });
        Ok(u64::from(self.count) << 32 | MIDDLE)
    }

    pub fn free(&mut self, address: u64) {
        self.used -= self.objects.remove(&split(address).0).map_or(0, |object| object.bytes.len() as u64);
    }

    /// The size and kind of the object that an address is in or near.
    pub fn object(&self, address: u64) -> Option<(u64, Kind)> {
        self.objects.get(&split(address).0).map(|object| (object.bytes.len() as u64, object.kind))
    }

    pub fn set_kind(&mut self, address: u64, kind: Kind) {
        self.objects.get_mut(&split(address).0).into_iter().for_each(|object| object.kind = kind);
    }

    fn find(&mut self, address: u64, size: u64, align: u32) -> Outcome<(&mut [Byte], Kind)> {
        let (number, offset) = split(address);
        let Some(object) = self.objects.get_mut(&number) else {
            return undefined(if number == 0 { "an access through a null pointer" } else { "an access to no object" });
        };
        let len = object.bytes.len();
        match object.kind {
            Kind::Foreign => super::unsupported("an access to a variable of another unit"),
            Kind::Dormant => undefined("an access to a variable that is out of use"),
            _ if offset < 0 || size > len as u64 || offset as u64 + size > len as u64 => {
                undefined(format!("an access to {size} bytes at offset {offset} of an object of {len}"))
            }
            _ if align > object.align || offset % i64::from(align) != 0 => {
                undefined(format!("an access that is not aligned to {align} bytes, as it claims to be"))
            }
            kind => Ok((&mut object.bytes[offset as usize..][..size as usize], kind)),
        }
    }

    pub fn read(&mut self, address: u64, size: u64, align: u32) -> Outcome<&[Byte]> {
        if size == 0 { Ok(&[]) } else { Ok(self.find(address, size, align)?.0) }
    }

    pub fn write(&mut self, address: u64, size: u64, align: u32) -> Outcome<&mut [Byte]> {
        if size == 0 {
            return Ok(&mut []);
        }
        match self.find(address, size, align)? {
            (_, Kind::Constant) => undefined("a write to a constant"),
            (bytes, _) => Ok(bytes),
        }
    }

    pub fn load(&mut self, address: u64, size: u32, align: u32) -> Outcome<Value> {
        self.read(address, size.into(), align).map(Byte::join)
    }

    pub fn store(&mut self, address: u64, size: u32, align: u32, mut value: Value) -> Outcome {
        for byte in self.write(address, size.into(), align)? {
            (*byte, value) = (value.into(), value.map(|bits| bits >> 8));
        }
        Ok(())
    }

    /// Copies bytes between places that may overlap.
    pub fn shift(&mut self, to: u64, from: u64, size: u64, align: u32) -> Outcome {
        let bytes = self.read(from, size, align)?.to_vec();
        self.write(to, size, align)?.copy_from_slice(&bytes);
        Ok(())
    }

    /// Copies bytes between places that are the same or disjoint.
    pub fn copy(&mut self, to: u64, from: u64, size: u64, align: u32) -> Outcome {
        if to != from && to.abs_diff(from) < size {
            return undefined("a copy between places that overlap");
        }
        self.shift(to, from, size, align)
    }

    pub fn put(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        self.write(address, bytes.len() as u64, 1)?
            .iter_mut()
            .zip(bytes)
            .for_each(|(place, &byte)| *place = byte.into());
        Ok(())
    }

    /// The bytes before the first zero, or as many as the limit says.
    pub fn string(&mut self, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            match self.load(address.wrapping_add(bytes.len() as u64), 1, 1)?.demand("a character")? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }
}
