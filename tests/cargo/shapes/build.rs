use std::{env, process::Command};

fn main() {
    let script = "cc -O1 -fPIC -c corners.c -o $OUT_DIR/corners.o && ar rcs $OUT_DIR/libcorners.a $OUT_DIR/corners.o";
    assert!(Command::new("sh").args(["-c", script]).status().unwrap().success());
    println!("cargo::rerun-if-changed=corners.c");
    println!("cargo::rustc-link-search={}", env::var("OUT_DIR").unwrap());
    println!("cargo::rustc-link-lib=static=corners");
}
