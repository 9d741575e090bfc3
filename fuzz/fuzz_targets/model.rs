#![no_main]

use hingeline_io::SavedModel;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With its checksum mended, a mutation reaches the code behind that check.
    let mut mended = bytes.to_vec();
    if let Some((content, checksum)) = mended.split_last_chunk_mut() {
        *checksum = crc32fast::hash(content).to_le_bytes();
    }
    for saved in [bytes, &mended].into_iter().flat_map(SavedModel::from_bytes) {
        let again = SavedModel::from_bytes(&saved.to_bytes().unwrap()).unwrap();
        assert_eq!(again.fit.model, saved.fit.model);
        saved.to_json();
        let _ = (saved.to_onnx(), saved.to_liblinear(None));
    }
});
