//! Checks on files that may not be redistributed here. `REFERENCE_DATA` names their folder.

use std::path::PathBuf;

use crate::features::{PARTS, WHOLE, assert_matches_golden};

fn reference(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("REFERENCE_DATA").expect("REFERENCE_DATA is set")).join(name)
}

#[test]
#[ignore = "needs REFERENCE_DATA"]
fn a_grey_picture_matches_its_golden() {
    for layout in [WHOLE, PARTS] {
        assert_matches_golden(&reference("golden/office.png"), layout);
    }
}
