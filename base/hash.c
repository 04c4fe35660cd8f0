#include "base/hash.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

bool td_digest_equal_in_constant_time(const struct td_digest *a, const struct td_digest *b)
{
	return CRYPTO_memcmp(a->hex, b->hex, sizeof(a->hex) - 1) == 0;
}

struct td_error *td_hash_new(struct td_hash **ret)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	if (!context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL)) {
		EVP_MD_CTX_free(context);
		return td_error_new(TD_INTERNAL, "OpenSSL cannot start a SHA-256 hash");
	}
	*ret = (struct td_hash *)context;
	return NULL;
}

void td_hash_update(struct td_hash *hash, const void *data, size_t size)
{
	EVP_DigestUpdate((EVP_MD_CTX *)hash, data, size);
}

struct td_digest td_hash_finish(struct td_hash *hash)
{
	uint8_t bytes[SHA256_DIGEST_LENGTH];
	EVP_DigestFinal_ex((EVP_MD_CTX *)hash, bytes, NULL);
	EVP_DigestInit_ex((EVP_MD_CTX *)hash, NULL, NULL);
	struct td_digest digest;
	td_hex_encode(bytes, sizeof(bytes), digest.hex);
	return digest;
}

void td_hash_free(struct td_hash *hash)
{
	EVP_MD_CTX_free((EVP_MD_CTX *)hash);
}

struct td_error *td_hash_bytes(const void *data, size_t size, struct td_digest *ret)
{
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	td_hash_update(hash, data, size);
	*ret = td_hash_finish(hash);
	return NULL;
}

bool td_md5(const void *data, size_t size, unsigned char ret[TD_MD5_BYTES])
{
	return EVP_Digest(data, size, ret, NULL, EVP_md5(), NULL);
}

void td_hex_encode(const void *data, size_t size, char *ret)
{
	for (const uint8_t *byte = data; size--; byte++) {
		*ret++ = "0123456789abcdef"[*byte >> 4];
		*ret++ = "0123456789abcdef"[*byte & 15];
	}
	*ret = '\0';
}

struct td_error *td_random_hex(size_t size, char *ret)
{
	uint8_t bytes[32];
	assert(size <= sizeof(bytes));
	if (getentropy(bytes, size) < 0)
		return td_error_os("cannot get random numbers");
	td_hex_encode(bytes, size, ret);
	return NULL;
}

bool td_digest_parse(const char *text, struct td_digest *ret)
{
	size_t digits = sizeof(ret->hex) - 1;
	if (!text || strspn(text, "0123456789abcdef") != digits || text[digits])
		return false;
	memcpy(ret->hex, text, sizeof(ret->hex));
	return true;
}
