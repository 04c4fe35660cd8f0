// libmicrohttpd says only that it cannot start, so the files are checked here first.
#include "api/http/tls.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"

#define MAX_PEM_BYTES ((size_t)1 << 20)

TD_DEFINE_CLEANUP(BIO, BIO_free)
TD_DEFINE_CLEANUP(X509, X509_free)
TD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)

static struct td_error *read_pem(const char *path, char **ret_text, BIO **ret)
{
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot open it");
	TD_TRY_ALLOC(*ret_text, calloc(1, MAX_PEM_BYTES + 1));
	size_t size;
	TD_TRY(td_read_all(fd, *ret_text, MAX_PEM_BYTES, &size));
	if (size == MAX_PEM_BYTES)
		return td_error_new(TD_TOO_LARGE, "it has 1 MiB or more, too much for a PEM file");
	TD_TRY_ALLOC(*ret, BIO_new_mem_buf(*ret_text, -1));
	return NULL;
}

static struct td_error *read_certificate(const char *path, char **ret_text, X509 **ret)
{
	TD_CLEANUP(BIO_freep) BIO *pem = NULL;
	TD_TRY(read_pem(path, ret_text, &pem));
	*ret = PEM_read_bio_X509(pem, NULL, NULL, "");
	if (!*ret)
		return td_error_new(
			TD_INVALID,
			"it holds no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----");
	if (X509_cmp_current_time(X509_get0_notAfter(*ret)) < 0)
		td_log(TD_LOG_WARNING, "the TLS certificate has expired",
		       td_log_text("file", path));
	return NULL;
}

static struct td_error *read_key(const char *path, const X509 *certificate, char **ret_text)
{
	TD_CLEANUP(BIO_freep) BIO *pem = NULL;
	TD_TRY(read_pem(path, ret_text, &pem));
	if (strstr(*ret_text, "ENCRYPTED"))
		return td_error_new(TD_INVALID,
				    "it has a passphrase: remove that with 'openssl pkey'");
	TD_CLEANUP(EVP_PKEY_freep) EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, "");
	if (!key)
		return td_error_new(TD_INVALID, "it holds no private key in PEM");
	if (X509_check_private_key(certificate, key) != 1)
		return td_error_new(TD_INVALID,
				    "it is not the key of the first certificate in --tls-cert");
	return NULL;
}

struct td_error *td_tls_load(const char *certificate_path, const char *key_path, struct td_tls *ret)
{
	if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
		return td_error_new(TD_INTERNAL,
				    "this libmicrohttpd was built without TLS: use a proxy for it");
	TD_CLEANUP(X509_freep) X509 *certificate = NULL;
	struct td_error *err = read_certificate(certificate_path, &ret->certificates, &certificate);
	TD_TRY(td_error_wrap(err, "cannot use --tls-cert '%s'", certificate_path));
	err = read_key(key_path, certificate, &ret->key);
	return td_error_wrap(err, "cannot use --tls-key '%s'", key_path);
}

void td_tls_deinit(struct td_tls *tls)
{
	free(tls->certificates);
	free(tls->key);
}
