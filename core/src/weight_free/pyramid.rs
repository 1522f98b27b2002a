//! The cells of a spatial pyramid: the whole picture, then 2x2, 4x4 and so on.

pub fn cell_count(levels: usize) -> usize {
    (4usize.pow(levels as u32) - 1) / 3
}

/// The cell that holds a place at each level. A place is across and down, from 0 to 1.
pub fn cells_of(place: [f32; 2], levels: usize) -> impl Iterator<Item = usize> {
    (0..levels).map(move |level| {
        let across = 1 << level;
        let [column, row] = place.map(|share| ((share * across as f32) as usize).min(across - 1));
        cell_count(level) + row * across + column
    })
}
