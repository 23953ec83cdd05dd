//! What one node and its nearest operands show about its value. Unlike an analysis, it is current after every edit.

pub mod conditions;
pub mod evaluate;
pub mod interval;
pub mod known_bits;
pub mod object_size;
