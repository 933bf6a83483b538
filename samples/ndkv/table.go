package main

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// The server's memory is one table, of three arrays:
//
//	seats    a word for each client: its ID while it is connected, and otherwise 0
//	states   a word for each slot: its version, and the ID of the client that has locked it
//	records  two for each slot, of which version v is in the one numbered v%2
//
// A put writes the record that is not in use, so a client that dies halfway spoils
// nothing. A key keeps its slot for good. Words are in the hosts' byte order, as
// atomics have them.
const (
	seatCount  = 64
	slotCount  = 1024
	wordSize   = 8
	recordSize = 512

	statesOffset  = seatCount * wordSize
	recordsOffset = statesOffset + slotCount*wordSize
	tableSize     = recordsOffset + 2*slotCount*recordSize
)

// The server's private data is the greeting, the client's ID in four big-endian bytes,
// and the table as an nd.RemoteBuffer. The client's is the greeting and its inbox.
const ourGreeting = "ndkv1"

// A watcher's inbox takes the numbers of changed slots, in two big-endian bytes each.
const inboxSize = 2 * slotCount

// A clientID names one connection. It is never 0.
type clientID uint32

func (id clientID) seatOffset() int { return int(id%seatCount) * wordSize }

// A version counts the puts of a slot. It is 0 only while the slot is empty.
type version uint32

func (v version) next() version {
	if v+1 == 0 {
		return 2 // which uses the other record too
	}
	return v + 1
}

// A state is the word that guards a slot.
type state uint64

func stateOf(v version, holder clientID) state { return state(v)<<32 | state(holder) }

func (s state) version() version { return version(s >> 32) }
func (s state) holder() clientID { return clientID(s) }

// A slot is a place for one key.
type slot int

func (s slot) stateOffset() int           { return statesOffset + int(s)*wordSize }
func (s slot) recordOffset(v version) int { return recordsOffset + (2*int(s)+int(v%2))*recordSize }

// slotsFor yields the slots in the order in which key tries them.
func slotsFor(key string) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		home := int(crc32.ChecksumIEEE([]byte(key)) % slotCount)
		for i := range slotCount {
			if !yield(slot((home + i) % slotCount)) {
				return
			}
		}
	}
}

// An entry is what a record holds.
type entry struct{ key, value string }

// A record has a CRC32C of its rest, its version, the lengths of the key and the
// value, and then those two.
const (
	headerSize   = 4 + 4 + 2 + 2
	maxEntrySize = recordSize - headerSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encode fills a record with e, which fits.
func (e entry) encode(record []byte, v version) {
	clear(record)
	binary.BigEndian.PutUint32(record[4:], uint32(v))
	binary.BigEndian.PutUint16(record[8:], uint16(len(e.key)))
	binary.BigEndian.PutUint16(record[10:], uint16(len(e.value)))
	copy(record[headerSize:], e.key+e.value)
	binary.BigEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
}

// decode reports false unless record is all of version v. A Read is not atomic, so a
// later put may have overwritten any part.
func decode(record []byte, v version) (_ entry, ok bool) {
	keySize, valueSize := int(binary.BigEndian.Uint16(record[8:])), int(binary.BigEndian.Uint16(record[10:]))
	if binary.BigEndian.Uint32(record) != crc32.Checksum(record[4:], castagnoli) ||
		binary.BigEndian.Uint32(record[4:]) != uint32(v) || keySize+valueSize > maxEntrySize {
		return entry{}, false
	}
	body := record[headerSize:]
	return entry{string(body[:keySize]), string(body[keySize:][:valueSize])}, true
}
