#include "comm/algorithms.h"

#include <algorithm>

namespace atb_py::comm {
namespace {

constexpr size_t ALIGNMENT = 64;
/// A piece up to this size travels in the opening round.
constexpr size_t EAGER_BYTES = 32 << 10;
constexpr size_t MAX_DESCRIPTION_BYTES = 8 << 10;

constexpr size_t Aligned(size_t bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

/// The start of an opening packet. The counts follow, then the description, and then, aligned, an eager piece.
struct Opening {
    static const Opening &At(const uint8_t *packet) { return *reinterpret_cast<const Opening *>(packet); }

    /// For each member, the bytes sent to it and the bytes expected from it.
    const uint64_t *Counts() const { return reinterpret_cast<const uint64_t *>(this + 1); }
    std::string_view Description() const { return {reinterpret_cast<const char *>(Counts() + countCount), textBytes}; }
    size_t HeaderBytes() const { return Aligned(sizeof(*this) + countCount * sizeof(uint64_t) + textBytes); }
    const uint8_t *EagerPiece() const { return reinterpret_cast<const uint8_t *>(this) + HeaderBytes(); }

    uint64_t skipped; ///< How many of its calls with the receiver the sender has skipped.
    uint64_t membersHash;
    uint64_t descriptionHash; ///< Covers what a long description loses.
    uint32_t countCount;
    uint32_t textBytes;
};

static_assert(Aligned(sizeof(Opening) + 2 * MAX_GROUP_SIZE * sizeof(uint64_t) + MAX_DESCRIPTION_BYTES) + EAGER_BYTES <=
              SMALL_PACKET_BYTES);

/// FNV-1a, which unlike std::hash is the same in every build.
template <class Range> uint64_t HashOf(const Range &values)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const auto value : values) {
        hash = (hash ^ static_cast<std::make_unsigned_t<decltype(value)>>(value)) * 0x100000001b3;
    }
    return hash;
}

bool IsEager(const Piece &piece) { return piece.bytes <= EAGER_BYTES; }

/// At most `bytes` of a piece, from `start` on.
Piece Part(const Piece &piece, size_t start, size_t bytes)
{
    return start < piece.bytes ? Piece{piece.offset + start, std::min(bytes, piece.bytes - start)} : Piece{};
}

/// What is left of a piece for the packet that begins at `start`, after the opening round.
Piece LaterPart(const Piece &piece, size_t start, size_t bytes)
{
    return IsEager(piece) ? Piece{} : Part(piece, start, bytes);
}

} // namespace

void Algorithms::Run(const Collective &call, const uint8_t *input, uint8_t *output)
{
    own_ = static_cast<size_t>(std::find(call.members.begin(), call.members.end(), transport_.rank) -
                               call.members.begin());
    Open(call, input);
    CheckAgreement(call);
    if (call.kind == Collective::MOVE) {
        Move(call, input, output);
    } else if (call.kind == Collective::ALL_REDUCE && !IsEager(call.sends[own_])) {
        AllReduce(call, input, output);
    } else {
        Reduce(call, input, output);
    }
    if (call.zeroed.bytes > 0) {
        std::memset(output + call.zeroed.offset, 0, call.zeroed.bytes);
    }
}

void Algorithms::Skip(const Collective &call)
{
    for (const int member : call.members) {
        ++skipped_[member];
    }
}

void Algorithms::Open(const Collective &call, const uint8_t *input)
{
    const size_t count = call.members.size();
    const size_t textBytes = std::min(call.description.size(), MAX_DESCRIPTION_BYTES);
    Opening opening{0, HashOf(call.members), textBytes < call.description.size() ? HashOf(call.description) : 0,
                    static_cast<uint32_t>(call.comparesCounts ? 2 * count : 0), static_cast<uint32_t>(textBytes)};
    const size_t headerBytes = opening.HeaderBytes();

    headers_.clear();
    headers_.reserve(count * headerBytes); // The packets point into it.
    sends_.clear();
    receives_.clear();
    for (size_t j = 0; j < count; ++j) {
        const int peer = call.members[j];
        opening.skipped = skipped_[peer];
        headers_.append(reinterpret_cast<const char *>(&opening), sizeof(opening));
        for (size_t other = 0; call.comparesCounts && other < count; ++other) {
            const uint64_t counts[] = {call.sends[other].bytes, call.receives[other].bytes};
            headers_.append(reinterpret_cast<const char *>(counts), sizeof(counts));
        }
        headers_.append(call.description, 0, textBytes).resize((j + 1) * headerBytes);
        if (j != own_) {
            const Piece eager = IsEager(call.sends[j]) ? call.sends[j] : Piece{};
            sends_.push_back({peer, input + eager.offset, eager.bytes, {&headers_[j * headerBytes], headerBytes}});
            receives_.push_back({peer, SMALL_PACKET_BYTES});
        }
    }
    transport_.Exchange(sends_, receives_);

    openings_.clear();
    for (size_t j = 0; j < count; ++j) {
        openings_.push_back(j == own_ ? reinterpret_cast<const uint8_t *>(&headers_[j * headerBytes])
                                      : receives_[j - (j > own_)].data);
    }
}

void Algorithms::CheckAgreement(const Collective &call) const
{
    const Opening &own = Opening::At(openings_[own_]);
    bool sameCall = true;
    bool sameMembers = true;
    for (size_t j = 0; j < call.members.size(); ++j) {
        const Opening &other = Opening::At(openings_[j]);
        const int peer = call.members[j];
        if (other.skipped != skipped_[peer]) {
            const bool peerSkipped = other.skipped > skipped_[peer];
            throw Failure("the ranks are out of step: a fault on its stream made " +
                          NameRank(peerSkipped ? peer : transport_.rank) + " skip a call that " +
                          NameRank(peerSkipped ? transport_.rank : peer) + " made");
        }
        sameCall = sameCall && other.Description() == own.Description() && other.descriptionHash == own.descriptionHash;
        sameMembers = sameMembers && other.membersHash == own.membersHash;
    }
    if (sameCall && sameMembers) {
        return call.comparesCounts ? CheckCounts(call) : void();
    }

    std::vector<std::pair<std::string_view, std::vector<int>>> camps;
    for (size_t j = 0; j < call.members.size(); ++j) {
        const std::string_view text = Opening::At(openings_[j]).Description();
        const auto camp = std::find_if(camps.begin(), camps.end(), [&](const auto &c) { return c.first == text; });
        (camp != camps.end() ? *camp : camps.emplace_back(text, std::vector<int>())).second.push_back(call.members[j]);
    }
    std::string message = "the ranks disagree";
    for (const auto &[text, ranks] : camps) {
        message += (text == camps[0].first ? ": " : "; ") + NameRanks(ranks) + " called " + std::string(text);
    }
    // With other members, some ranks have not heard of it and are now a call behind.
    sameMembers ? throw Disagreement(message) : throw Failure(message);
}

void Algorithms::CheckCounts(const Collective &call) const
{
    for (size_t from = 0; from < call.members.size(); ++from) {
        for (size_t to = 0; to < call.members.size(); ++to) {
            const uint64_t sent = Opening::At(openings_[from]).Counts()[2 * to] / call.elementBytes;
            const uint64_t expected = Opening::At(openings_[to]).Counts()[2 * from + 1] / call.elementBytes;
            if (sent != expected) {
                throw Disagreement("the ranks disagree: " + NameRank(call.members[from]) + " sends " +
                                   std::to_string(sent) + " elements to " + NameRank(call.members[to]) +
                                   ", which expects " + std::to_string(expected));
            }
        }
    }
}

template <class SendOf, class ReceiveOf>
bool Algorithms::Round(const Collective &call, const uint8_t *source, SendOf sendOf, uint8_t *target,
                       ReceiveOf receiveOf)
{
    sends_.clear();
    receives_.clear();
    for (size_t j = 0; j < call.members.size(); ++j) {
        if (const Piece piece = sendOf(j); j != own_ && piece.bytes > 0) {
            sends_.push_back({call.members[j], source + piece.offset, piece.bytes});
        }
        if (const Piece piece = receiveOf(j); j != own_ && piece.bytes > 0) {
            receives_.push_back({call.members[j], piece.bytes, target != nullptr ? target + piece.offset : nullptr});
        }
    }
    if (sends_.empty() && receives_.empty()) {
        return false;
    }
    transport_.Exchange(sends_, receives_);
    return true;
}

void Algorithms::Move(const Collective &call, const uint8_t *input, uint8_t *output)
{
    for (size_t j = 0; j < call.members.size(); ++j) {
        const Piece &piece = call.receives[j];
        if (piece.bytes > 0 && (j == own_ || IsEager(piece))) {
            const uint8_t *source = j == own_ ? input + call.sends[j].offset : Opening::At(openings_[j]).EagerPiece();
            std::memmove(output + piece.offset, source, piece.bytes);
        }
    }
    const size_t packet = transport_.packetBytes;
    size_t start = 0;
    const auto sendOf = [&](size_t j) { return LaterPart(call.sends[j], start, packet); };
    const auto receiveOf = [&](size_t j) { return LaterPart(call.receives[j], start, packet); };
    while (Round(call, input, sendOf, output, receiveOf)) {
        start += packet;
    }
}

void Algorithms::ReduceReceived(const Collective &call, const uint8_t *own, uint8_t *target, size_t bytes)
{
    if (bytes == 0) {
        return;
    }
    rows_.clear();
    for (size_t j = 0; j < call.members.size(); ++j) {
        rows_.push_back(j == own_ ? own : receives_[j - (j > own_)].data);
    }
    call.reduce(rows_.data(), rows_.size(), target, bytes);
}

void Algorithms::Reduce(const Collective &call, const uint8_t *input, uint8_t *output)
{
    const Piece &own = call.sends[own_];
    if (IsEager(own)) {
        for (Incoming &packet : receives_) {
            packet.data = Opening::At(packet.data).EagerPiece();
        }
        ReduceReceived(call, input + own.offset, output, own.bytes);
    }
    const size_t packet = transport_.packetBytes;
    for (size_t start = 0;; start += packet) {
        const Piece part = LaterPart(own, start, packet);
        const auto sendOf = [&](size_t j) { return LaterPart(call.sends[j], start, packet); };
        if (!Round(call, input, sendOf, nullptr, [&](size_t) { return part; }) && part.bytes == 0) {
            return;
        }
        ReduceReceived(call, input + part.offset, output + (part.bytes > 0 ? start : 0), part.bytes);
    }
}

void Algorithms::AllReduce(const Collective &call, const uint8_t *input, uint8_t *output)
{
    // Stretch by stretch, each member reduces one share and sends it round while that is still in its cache.
    const size_t count = call.members.size();
    const Piece &whole = call.sends[own_];
    for (size_t start = 0; start < whole.bytes; start += count * transport_.packetBytes) {
        const Piece stretch = Part(whole, start, count * transport_.packetBytes);
        const size_t shareBytes = Aligned((stretch.bytes + count - 1) / count);
        const auto shareOf = [&](size_t j) { return Part(stretch, j * shareBytes, shareBytes); };
        const Piece own = shareOf(own_);
        const auto ownShare = [&](size_t) { return own; };
        Round(call, input, shareOf, nullptr, ownShare);
        ReduceReceived(call, input + own.offset, output + own.offset, own.bytes);
        Round(call, output, ownShare, output, shareOf);
    }
}

} // namespace atb_py::comm
