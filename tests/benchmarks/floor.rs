//! The least time that one thread could take over a 224x224 pass's multiplications with AVX2: their
//! number, over the rate of a loop that does nothing else.

#[cfg(target_arch = "x86_64")]
fn main() {
    use std::time::Instant;

    const TURNS: u64 = 50_000_000;
    assert!(is_x86_feature_detected!("avx2"));
    let seconds = |_| {
        let start = Instant::now();
        // SAFETY: it touches only the registers that it declares.
        unsafe {
            std::arch::asm!(
                "2:",
                ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11",
                "vpmaddwd ymm15, ymm13, ymm14",
                r"vpaddd ymm\sum, ymm\sum, ymm15",
                ".endr",
                "dec rcx",
                "jnz 2b",
                inout("rcx") TURNS => _,
                clobber_abi("sysv64"),
            );
        }
        start.elapsed().as_secs_f64()
    };
    let rate = (TURNS * 12 * 16) as f64 / (0..9).map(seconds).fold(f64::MAX, f64::min);

    let (mut side, mut total) = (224usize, 0.0);
    for layer in hdf_core::backbone::LAYERS {
        // The first layer's float products come eight to an instruction, and not sixteen.
        let products = if layer.inputs == 3 { 2 * 9 * side * side } else { 36 * side.div_ceil(4).pow(2) };
        let ms = 1e3 * (products * layer.inputs * layer.outputs) as f64 / rate;
        println!("{}  {ms:5.2} ms", layer.name);
        (side, total) = (if layer.pooled { side / 2 } else { side }, total + ms);
    }
    println!("A pass   {total:5.2} ms, at {:.0} billion products a second", rate / 1e9);
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    eprintln!("This measures AVX2 only.");
}
