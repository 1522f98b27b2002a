// Says so if the browser is too old. This is no module, so it runs where the
// others cannot even be parsed.

{
	/** A module with one SIMD instruction. */
	const simd = [
		0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 10, 1,
		8, 0, 65, 0, 253, 15, 253, 98, 11,
	];
	const isRecent =
		["WebAssembly", "DecompressionStream", "OffscreenCanvas"].every(
			(name) => name in window,
		) &&
		"requestVideoFrameCallback" in HTMLVideoElement.prototype &&
		WebAssembly.validate(new Uint8Array(simd));
	if (!isRecent) document.documentElement.className = "unsupported";
}
