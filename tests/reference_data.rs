//! Checks on files that may not be redistributed here. `REFERENCE_DATA` names their folder.

use std::fs::File;
use std::path::PathBuf;

use hdf_core::{Backbone, CaffeLayers, InputConvention};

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

#[test]
#[ignore = "needs REFERENCE_DATA"]
fn real_caffemodels_parse_in_both_layouts() {
    // The sums of absolute values come from an independent reading with NumPy.
    let cases = [
        ("cifar10_full_iter_60000", 4, [32, 3, 5, 5], 162.077, "ip1", vec![1, 1, 1, 10], 3.988),
        ("mtcnn_det1", 8, [10, 3, 3, 3], 145.624, "conv4-2", vec![4], 0.138),
    ];
    for (name, count, first_shape, first_sum, last_name, last_shape, last_sum) in cases {
        let open = || File::open(reference(&format!("data/caffe/{name}.caffemodel"))).unwrap();
        let layers = CaffeLayers::new(open()).collect::<Result<Vec<_>, _>>().unwrap();
        assert_eq!((layers.len(), &layers[0].name[..], &layers[count - 1].name[..]), (count, "conv1", last_name));
        let ends =
            [(&layers[0].blobs[0], &first_shape[..], first_sum), (&layers[count - 1].blobs[1], &last_shape, last_sum)];
        for (blob, shape, sum) in ends {
            assert_eq!(blob.shape, shape);
            assert!((blob.values.iter().map(|value| value.abs()).sum::<f32>() - sum).abs() < 0.002);
        }
        let refusal = Backbone::from_caffemodel(open(), InputConvention::PLACES_CAFFE).err().unwrap();
        assert!(refusal.to_string().contains("\"conv1\" where conv1_1 should be"));
    }
}
