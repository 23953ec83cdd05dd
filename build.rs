//! Tabulates what Firn needs to know of iced's instructions, and says how to link the commands.

use std::{collections::HashMap, env, fs, path::Path};

use iced_x86::{Code, EncodingKind, Mnemonic};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = env::var_os("OUT_DIR").expect("cargo names a folder for what is generated");
    fs::write(Path::new(&folder).join("op_codes.rs"), op_codes() + &families()).expect("that folder can be written");

    // Relocating the commands would cost a small file a fiftieth of its compile time.
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

/// The rows of `src/x86/op_codes.rs`.
fn op_codes() -> String {
    let row = |code: Code| {
        let info = code.op_code();
        let operands: [u8; 5] = std::array::from_fn(|position| info.op_kind(position as u32) as u8);
        let abilities = [
            info.require_op_mask_register(),
            info.can_use_op_mask_register(),
            info.can_use_zeroing_masking(),
            info.can_use_rounding_control(),
            info.can_suppress_all_exceptions(),
            info.is_instruction() && info.mode64(),
        ];
        let abilities = abilities.into_iter().rfold(0u8, |bits, has| bits << 1 | u8::from(has));
        (operands, abilities, info.memory_size().size())
    };
    format!(
        "static ROWS: [([u8; 5], u8, u16); {}] = {:?};\n",
        Code::values().len(),
        Vec::from_iter(Code::values().map(row))
    )
}

/// The codes of each mnemonic, with the VEX and EVEX ones also under the legacy mnemonic. Those to prefer come first.
fn families() -> String {
    let name = |mnemonic: Mnemonic| format!("{mnemonic:?}").to_ascii_lowercase();
    let mut own: HashMap<String, Vec<u16>> = HashMap::new();
    for kind in [EncodingKind::VEX, EncodingKind::EVEX, EncodingKind::Legacy] {
        for code in Code::values().filter(|code| code.encoding() == kind) {
            own.entry(name(code.mnemonic())).or_default().push(code as u16);
        }
    }
    let (mut starts, mut codes) = (vec![0], Vec::<u16>::new());
    for name in Mnemonic::values().map(name) {
        codes.extend([format!("v{name}"), name].iter().filter_map(|name| own.get(name)).flatten());
        starts.push(codes.len());
    }
    format!("static FAMILY_STARTS: &[u16] = &{starts:?};\nstatic FAMILY_CODES: &[u16] = &{codes:?};\n")
}
