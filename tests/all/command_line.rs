//! The binary's flags, as scripts written for opt use them.

use crate::support::loopwright;

#[test]
fn bitcode_and_text_round_trip() {
    let bitcode = loopwright(&[], "define i32 @seven() {\n  ret i32 7\n}").stdout;
    assert!(bitcode.starts_with(b"BC\xc0\xde"));
    assert!(loopwright(&["-S"], bitcode).text().contains("ret i32 7"));
}
