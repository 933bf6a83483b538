package soft

// Off is temporary.
const Off = 1 | 4 | 16 | 32
