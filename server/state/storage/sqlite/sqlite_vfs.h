#ifndef PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_VFS_H_
#define PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_VFS_H_

namespace partita::sqlite {

// The name of a VFS that gathers the write-ahead log's writes, of which SQLite makes two for each
// page, into a few large ones, and has the disk start on each at once. They reach the file by the
// next sync. So it needs `synchronous = FULL`, and no other connection may write.
const char* BufferedLogVfs();

}  // namespace partita::sqlite

#endif  // PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_VFS_H_
