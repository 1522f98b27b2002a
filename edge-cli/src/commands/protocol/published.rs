//! The three data sets of the HDF paper: how it splits them, and what it reports.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Scene15,
    Mit67,
    Event8,
}

/// Pictures drawn at random from each class.
#[derive(Clone, Copy)]
pub struct Draw {
    pub train: usize,
    /// `None` takes all the rest.
    pub test: Option<usize>,
}

pub struct Published {
    pub title: &'static str,
    pub classes: usize,
    /// `None` where the data set comes with its own split.
    pub draw: Option<Draw>,
    /// Table II, in per cent: OP, OW, SP, SW.
    pub streams: [f64; 4],
    /// Table III: max, mean, min and concatenation, which is HDF itself.
    pub aggregations: [f64; 4],
}

impl Name {
    pub fn published(self) -> Published {
        match self {
            Self::Scene15 => Published {
                title: "Scene-15",
                classes: 15,
                draw: Some(Draw { train: 100, test: None }),
                streams: [88.8, 90.3, 92.1, 92.8],
                aggregations: [93.3, 93.4, 87.4, 93.9],
            },
            Self::Mit67 => Published {
                title: "MIT-67",
                classes: 67,
                draw: None,
                streams: [68.2, 70.7, 76.5, 79.7],
                aggregations: [79.9, 80.3, 67.9, 82.0],
            },
            Self::Event8 => Published {
                title: "Event-8",
                classes: 8,
                draw: Some(Draw { train: 70, test: Some(60) }),
                streams: [93.7, 95.7, 93.0, 94.9],
                aggregations: [96.0, 95.8, 90.9, 96.2],
            },
        }
    }
}
