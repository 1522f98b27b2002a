//! The least time that one thread could take over a 224x224 pass's multiplications on x86: their
//! number, over the rate of a loop that does nothing else.

/// Runs these instructions for each of twelve sums, and gives how often a second.
#[cfg(target_arch = "x86_64")]
macro_rules! rate_of {
    ($($instruction:literal),+) => {{
        const TURNS: u64 = 50_000_000;
        let seconds = |_| {
            let start = std::time::Instant::now();
            // SAFETY: it touches only the registers that it declares.
            unsafe {
                std::arch::asm!(
                    "2:", ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11", $($instruction),+, ".endr", "dec rcx", "jnz 2b",
                    inout("rcx") TURNS => _,
                    clobber_abi("sysv64"),
                );
            }
            start.elapsed().as_secs_f64()
        };
        (12 * TURNS) as f64 / (0..9).map(seconds).fold(f64::MAX, f64::min)
    }};
}

#[cfg(target_arch = "x86_64")]
fn main() {
    let kernels = hdf_core::engine::CpuEngine::instruction_set();
    let rate = match kernels {
        "AVX-512 VNNI" => 32.0 * rate_of!(r"vpdpwssd zmm\sum, zmm13, zmm14"),
        "AVX-VNNI" => 16.0 * rate_of!(r"{{vex}} vpdpwssd ymm\sum, ymm13, ymm14"),
        "AVX2" => 16.0 * rate_of!("vpmaddwd ymm15, ymm13, ymm14", r"vpaddd ymm\sum, ymm\sum, ymm15"),
        _ => return eprintln!("This needs AVX2 or better."),
    };

    let (mut side, mut total) = (224usize, 0.0);
    for layer in hdf_core::backbone::LAYERS {
        // An instruction makes half as many of the first layer's products, which are floats.
        let products = if layer.inputs == 3 { 2 * 9 * side * side } else { 36 * side.div_ceil(4).pow(2) };
        let ms = 1e3 * (products * layer.inputs * layer.outputs) as f64 / rate;
        println!("{}  {ms:5.2} ms", layer.name);
        (side, total) = (if layer.pooled { side / 2 } else { side }, total + ms);
    }
    println!("A pass   {total:5.2} ms, at {:.0} billion products a second with {kernels}", rate / 1e9);
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    eprintln!("This measures x86 only.");
}
