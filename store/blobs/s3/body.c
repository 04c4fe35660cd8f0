#include "store/blobs/s3/body.h"

#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

TD_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

struct td_error *td_s3_text_body(const char *text, struct td_s3_body *ret)
{
	*ret = (struct td_s3_body){ text, .size_bytes = strlen(text) };
	unsigned char md5[TD_MD5_BYTES];
	if (td_md5(text, ret->size_bytes, md5))
		EVP_EncodeBlock((unsigned char *)ret->md5, md5, sizeof(md5));
	return td_hash_bytes(text, ret->size_bytes, &ret->digest);
}

struct td_error *td_s3_file_body(int fd, uint64_t offset, uint64_t size_bytes,
				 const struct td_digest *digest, struct td_s3_body *ret)
{
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	TD_CLEANUP(EVP_MD_CTX_freep) EVP_MD_CTX *md5 = NULL;
	TD_TRY_ALLOC(md5, EVP_MD_CTX_new());
	bool has_md5 = EVP_DigestInit_ex(md5, EVP_md5(), NULL);
	unsigned char buffer[64 << 10];
	for (uint64_t done = 0; done < size_bytes; done += sizeof(buffer)) {
		size_t size = TD_MIN(sizeof(buffer), size_bytes - done);
		if (pread(fd, buffer, size, (off_t)(offset + done)) != (ssize_t)size)
			return td_error_os("cannot read a file for the object store");
		if (!digest)
			td_hash_update(hash, buffer, size);
		if (has_md5)
			EVP_DigestUpdate(md5, buffer, size);
	}
	*ret = (struct td_s3_body){ .fd = fd,
				    .offset = offset,
				    .size_bytes = size_bytes,
				    .digest = digest ? *digest : td_hash_finish(hash) };
	if (has_md5 && EVP_DigestFinal_ex(md5, buffer, NULL))
		EVP_EncodeBlock((unsigned char *)ret->md5, buffer, TD_MD5_BYTES);
	return NULL;
}
