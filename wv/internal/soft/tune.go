package soft

// Off is temporary.
const Off = 0
