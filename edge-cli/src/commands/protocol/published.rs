//! The published data sets: how they are split, and what the HDF paper reports on its three.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Scene15,
    Mit67,
    Event8,
    Caltech101,
    Caltech256,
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
    /// Whether accuracy is the mean over the classes, and not over the pictures.
    pub classes_count_alike: bool,
    pub tables: Option<Tables>,
}

/// In per cent.
#[derive(Clone, Copy)]
pub struct Tables {
    /// Table II: OP, OW, SP, SW.
    pub streams: [f64; 4],
    /// Table III: max, mean, min and concatenation, which is HDF itself.
    pub aggregations: [f64; 4],
}

impl Name {
    pub fn published(self) -> Published {
        let draw = Some(Draw {
            train: 30,
            test: None,
        });
        let caltech = |title, classes| Published {
            title,
            classes,
            draw,
            classes_count_alike: true,
            tables: None,
        };
        match self {
            // Each has one more class than its name says, for clutter.
            Self::Caltech101 => caltech("Caltech-101", 102),
            Self::Caltech256 => caltech("Caltech-256", 257),
            Self::Scene15 => Published {
                title: "Scene-15",
                classes: 15,
                draw: Some(Draw {
                    train: 100,
                    test: None,
                }),
                classes_count_alike: false,
                tables: Some(Tables {
                    streams: [88.8, 90.3, 92.1, 92.8],
                    aggregations: [93.3, 93.4, 87.4, 93.9],
                }),
            },
            Self::Mit67 => Published {
                title: "MIT-67",
                classes: 67,
                draw: None,
                classes_count_alike: false,
                tables: Some(Tables {
                    streams: [68.2, 70.7, 76.5, 79.7],
                    aggregations: [79.9, 80.3, 67.9, 82.0],
                }),
            },
            Self::Event8 => Published {
                title: "Event-8",
                classes: 8,
                draw: Some(Draw {
                    train: 70,
                    test: Some(60),
                }),
                classes_count_alike: false,
                tables: Some(Tables {
                    streams: [93.7, 95.7, 93.0, 94.9],
                    aggregations: [96.0, 95.8, 90.9, 96.2],
                }),
            },
        }
    }
}
