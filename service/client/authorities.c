#include "service/client/authorities.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

const char *td_authorities_path(void)
{
	const char *const paths[] = {
		getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt",		     // Debian, Ubuntu, Arch
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, RHEL
		"/etc/pki/tls/certs/ca-bundle.crt",		     // their relatives
		"/etc/ssl/ca-bundle.pem",			     // SUSE
		"/etc/ssl/cert.pem",
	};
	for (size_t i = 0; i < TD_COUNT(paths); i++)
		if (paths[i] && access(paths[i], R_OK) == 0)
			return paths[i];
	return NULL;
}
