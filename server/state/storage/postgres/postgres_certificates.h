#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_CERTIFICATES_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_CERTIFICATES_H_

#include "server/state/storage/postgres/postgres_url.h"

namespace partita::postgres {

// Lets TLS work without a home folder, which is where libpq looks for certificates. With
// sslmode=verify-full and no root certificate of the user's, the system's authorities are trusted.
void ChooseCertificates(Keywords& keywords);

}  // namespace partita::postgres

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_CERTIFICATES_H_
