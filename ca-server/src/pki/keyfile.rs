//! Private keys as PEM files, plain or encrypted.

use super::{LocalKey, Signer, pem};
use anyhow::{Context, Result, bail, ensure};
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit, block_padding::Pkcs7};
use der::{Decode, Encode, asn1::OctetStringRef};
use md5::{Digest, Md5};
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef, pkcs5::pbes2, spki::SubjectPublicKeyInfoRef};
use rustls::pki_types::PrivateKeyDer;

const ENCRYPTED: &str = "ENCRYPTED PRIVATE KEY";
/// OWASP's figure for PBKDF2 with SHA-256.
const ITERATIONS: u32 = 600_000;
const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";

/// Reads a key. `passphrase` is called only if it is encrypted.
pub fn decode(text: &[u8], passphrase: impl FnOnce() -> Result<Vec<u8>>) -> Result<LocalKey> {
    let blocks = pem::blocks(pem::PRIVATE_KEY, text)?;
    let [block] = &blocks[..] else { bail!("there are {} private keys where one is expected", blocks.len()) };
    let plain = if let Some(cipher) = block.headers().get("DEK-Info") {
        decrypt_traditional(cipher, block.contents(), &passphrase()?)?
    } else if block.tag() == ENCRYPTED {
        let sealed = EncryptedPrivateKeyInfoRef::from_der(block.contents()).ok();
        let sealed = sealed.filter(|sealed| sealed.encryption_algorithm.pbes2().is_some());
        let sealed = sealed.with_context(|| format!("the key is damaged, or not encrypted with PBES2; {CONVERT}"))?;
        sealed.decrypt(passphrase()?).ok().map(|plain| plain.as_bytes().to_vec())
    } else {
        return LocalKey::from_der(block.contents());
    };
    // One wrong passphrase in 256 gives valid padding.
    let plain = plain.filter(|plain| PrivateKeyDer::try_from(&plain[..]).is_ok());
    LocalKey::from_der(&plain.context("the passphrase does not decrypt this key")?)
}

pub fn decode_plain(text: &[u8]) -> Result<LocalKey> {
    decode(text, || bail!("the key is encrypted; decrypt it with `openssl pkey`"))
}

/// The key, unencrypted.
pub fn encode(key: &LocalKey) -> String {
    let label = match PrivateKeyDer::try_from(key.secret_der()) {
        Ok(PrivateKeyDer::Pkcs1(_)) => "RSA PRIVATE KEY",
        Ok(PrivateKeyDer::Sec1(_)) => "EC PRIVATE KEY",
        _ => pem::PRIVATE_KEY,
    };
    pem::encode(label, key.secret_der())
}

/// The key as encrypted PKCS#8, which OpenSSL also reads.
pub fn encrypt(key: &LocalKey, passphrase: &[u8]) -> Result<String> {
    let plain = match PrivateKeyDer::try_from(key.secret_der()) {
        Ok(PrivateKeyDer::Pkcs8(_)) => key.secret_der().to_vec(),
        _ => {
            let algorithm = SubjectPublicKeyInfoRef::from_der(key.public_key().spki())?.algorithm;
            PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(key.secret_der())?).to_der()?
        }
    };
    let scheme =
        pbes2::Parameters::generate_pbkdf2_sha256_aes256cbc(ITERATIONS, &super::random::<16>(), super::random());
    let scheme = scheme.map_err(pkcs8::Error::from)?;
    let sealed = PrivateKeyInfoRef::from_der(&plain)?.encrypt_with_params(scheme, passphrase)?;
    Ok(pem::encode(ENCRYPTED, sealed.as_bytes()))
}

/// OpenSSL's own format, in which Puppet 3 and earlier kept the CA's key. `None` if the passphrase is wrong.
fn decrypt_traditional(dek_info: &str, sealed: &[u8], passphrase: &[u8]) -> Result<Option<Vec<u8>>> {
    let (name, iv) = dek_info.split_once(',').unwrap_or_default();
    let iv = const_hex::decode(iv.trim()).unwrap_or_default();
    ensure!(iv.len() >= 8, "the key's DEK-Info line is damaged");
    // EVP_BytesToKey, with MD5 and one round. The IV's first half is the salt.
    let block = |previous: &[u8]| Md5::digest([previous, passphrase, &iv[..8]].concat());
    let first = block(&[]);
    let key = [first, block(&first)].concat();
    Ok(match name.trim() {
        "DES-EDE3-CBC" => decrypt_cbc::<des::TdesEde3>(&key[..24], &iv, sealed),
        "AES-128-CBC" => decrypt_cbc::<aes::Aes128>(&key[..16], &iv, sealed),
        "AES-192-CBC" => decrypt_cbc::<aes::Aes192>(&key[..24], &iv, sealed),
        "AES-256-CBC" => decrypt_cbc::<aes::Aes256>(&key, &iv, sealed),
        other => bail!("the key is encrypted with {other:?}, which is not supported; {CONVERT}"),
    })
}

fn decrypt_cbc<C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let cipher = cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?;
    cipher.decrypt_padded::<Pkcs7>(&mut sealed.to_vec()).ok().map(<[u8]>::to_vec)
}
